-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: user_named
SELECT user_id FROM users
WHERE NOT is_stand_in
  AND (lower(%(name)s) IN (email, user_id::text) OR (%(name)s = 'owner' AND is_owner));

-- name: what_left
SELECT timestamp_created, trace_id, user_id, module_name, provider_used, model_id, status_code,
       input_type, input_size_bytes, data_sensitivity, human_readable, cost_units,
       policy -> 'pii_filter' = 'true' AS masked,
       deployment_used ->> 'fallback_reason' AS fallback_reason, detail AS part
FROM steps
WHERE (step_type = 'NOTIFY'
       OR (step_type = 'TRANSFORM' AND deployment_used ->> 'tier_used' = 'EXTERNAL'))
  -- A webhook that was refused, or not set up, was never called.
  AND NOT (step_type = 'NOTIFY' AND coalesce(error_code, '') IN ('POLICY_REFUSED', 'SETUP_ERROR'))
ORDER BY timestamp_created DESC LIMIT %(limit)s;

-- name: strictest_content
SELECT coalesce(strictest(ARRAY(
    SELECT handling FROM blobs WHERE user_id = %(user_id)s
    UNION SELECT handling FROM batch_items WHERE user_id = %(user_id)s AND request IS NOT NULL
)), '{}') AS handling;

-- name: user_tables
SELECT name FROM user_tables() AS name;

-- name: open_export
SELECT open_export(%(table)s, %(user_id)s);

-- name: fetch_export
FETCH 100 FROM exported;

-- name: close_export
CLOSE exported;

-- name: next_blobs
SELECT ref, warnings FROM blobs WHERE user_id = %(user_id)s AND ref > %(after)s
ORDER BY ref LIMIT 500;

-- name: begin_erasure
INSERT INTO erasures (of_user, rewrite_files) VALUES (%(user_id)s, %(rewrite_files)s)
ON CONFLICT (of_user) DO UPDATE SET rewrite_files = excluded.rewrite_files
RETURNING *;

-- name: erasures
SELECT * FROM erasures;

-- name: end_erasure
DELETE FROM erasures WHERE stand_in = %(stand_in)s;

-- name: cut_off
WITH revoked AS (DELETE FROM tokens WHERE user_id = %(user_id)s)
DELETE FROM batch_items WHERE user_id = %(user_id)s;

-- name: runs_of
SELECT run_id, user_id, trace_id FROM runs WHERE user_id = %(user_id)s ORDER BY trace_id FOR UPDATE;

-- name: expire_blobs_of
UPDATE blobs SET expires_at = 'epoch' WHERE user_id = %(user_id)s;

-- name: lock_user
-- Whatever would add a row of theirs waits here, and then finds them gone.
SELECT (SELECT count(*) FROM (SELECT FROM traces WHERE user_id = %(user_id)s FOR UPDATE) AS held)
FROM users WHERE user_id = %(user_id)s FOR UPDATE;

-- name: unsettled
SELECT EXISTS (SELECT FROM runs WHERE user_id = %(user_id)s)
    OR EXISTS (SELECT FROM blobs WHERE user_id = %(user_id)s)
    OR EXISTS (SELECT FROM audits WHERE user_id = %(user_id)s AND (light_ts IS NULL OR awaits_seal))
    AS unsettled;

-- name: erase_user
SELECT erase_user(%(user_id)s, %(stand_in)s, %(impersonal)s);

-- name: seals_to_bury
SELECT first_leaf, run_id::text FROM seals
WHERE user_id = %(user_id)s AND run_id IS NOT NULL AND first_leaf > %(after)s
ORDER BY first_leaf LIMIT 1000;

-- name: bury_seals
UPDATE seals SET tombstone_leaf = %(first_tombstone)s + place - 1
FROM unnest(%(leaves)s::bigint[]) WITH ORDINALITY AS buried (leaf, place)
WHERE first_leaf = leaf;
