-- name: answers
SELECT * FROM stored_answers(%(user_id)s, %(fingerprints)s::bpchar[]);

-- name: forget_answers
DELETE FROM answers WHERE ref = ANY(%(refs)s) AND user_id = %(user_id)s;
