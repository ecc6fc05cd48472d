-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: put_playbook
INSERT INTO playbooks VALUES (%(playbook_id)s, %(definition)s)
ON CONFLICT (playbook_id) DO UPDATE SET definition = excluded.definition;

-- name: playbook
SELECT definition FROM playbooks WHERE playbook_id = %(playbook_id)s;

-- name: playbooks
SELECT definition FROM playbooks ORDER BY playbook_id;
