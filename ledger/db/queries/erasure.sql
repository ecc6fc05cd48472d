-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: begin_erasure
INSERT INTO erasures (of_user, rewrite_files) VALUES (%(user_id)s, %(rewrite_files)s)
ON CONFLICT (of_user) DO UPDATE SET rewrite_files = excluded.rewrite_files
RETURNING *;

-- name: erasures
SELECT * FROM erasures;

-- name: end_erasure
DELETE FROM erasures WHERE stand_in = %(stand_in)s;

-- name: cut_off
WITH revoked AS (DELETE FROM tokens WHERE user_id = %(user_id)s),
stopped AS (DELETE FROM chores WHERE user_id = %(user_id)s)
DELETE FROM batch_items WHERE user_id = %(user_id)s;

-- name: runs_of
SELECT run_id, user_id, trace_id FROM runs WHERE user_id = %(user_id)s ORDER BY trace_id FOR UPDATE;

-- name: expire_blobs_of
UPDATE blobs SET expires_at = 'epoch', is_kept = false WHERE user_id = %(user_id)s;

-- name: lock_user
-- Any insert for this user waits on these locks, and then fails because the user is gone.
SELECT (SELECT count(*) FROM (SELECT FROM traces WHERE user_id = %(user_id)s FOR UPDATE) AS held)
FROM users WHERE user_id = %(user_id)s FOR UPDATE;

-- name: unsettled
SELECT EXISTS (SELECT FROM runs WHERE user_id = %(user_id)s)
    OR EXISTS (SELECT FROM blobs WHERE user_id = %(user_id)s)
    OR EXISTS (SELECT FROM audits WHERE user_id = %(user_id)s AND (light_ts IS NULL OR awaits_seal))
    AS unsettled;

-- name: erase_user
SELECT erase_user(%(user_id)s, %(stand_in)s, %(impersonal)s);

-- name: traces_to_erase
-- One user's, once all their requests have been audited and sealed.
SELECT user_id, array_agg(DISTINCT trace_id) AS trace_ids
FROM runs_to_erase JOIN steps AS queued USING (run_id)
WHERE step_type = 'INIT' AND NOT EXISTS (
    SELECT FROM steps JOIN audits USING (run_id, user_id)
    WHERE (steps.trace_id, user_id) = (queued.trace_id, queued.user_id)
      AND (light_ts IS NULL OR awaits_seal))
  -- A trace that the caller also used for other requests stays whole.
  AND NOT EXISTS (
      SELECT FROM steps
      WHERE (steps.trace_id, user_id) = (queued.trace_id, queued.user_id) AND step_type = 'INIT'
        AND run_id NOT IN (TABLE runs_to_erase))
  -- What an erased user left has been through this already.
  AND input_hash IS NOT NULL
GROUP BY user_id LIMIT 1;

-- name: erase_traces
SELECT erase_traces(%(user_id)s, %(trace_ids)s, %(stand_in)s, %(impersonal)s);
