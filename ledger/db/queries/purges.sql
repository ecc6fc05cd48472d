-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: queue_purge
SELECT queue_purge(%(tables)s);

-- name: due_purges
-- One rewrite of a table also serves its purges that are not due yet.
SELECT table_name, array_agg(purge_id) AS purge_ids FROM purges
GROUP BY table_name HAVING min(due_at) <= now() + %(ahead)s;

-- name: end_purges
DELETE FROM purges WHERE purge_id = ANY(%(purge_ids)s);
