-- name: open_runs
INSERT INTO runs (run_id, user_id, trace_id, holder, lease_until)
SELECT run_id, %(user_id)s, trace_id, %(holder)s, now() + %(lease)s
FROM unnest(%(run_ids)s::uuid[], %(trace_ids)s::uuid[]) AS opened (run_id, trace_id);

-- name: close_runs
DELETE FROM runs WHERE run_id = ANY(%(run_ids)s);

-- name: renew_leases
-- Skips rows that a commit has locked, so that the two never wait for each other.
UPDATE runs SET lease_until = now() + %(lease)s
WHERE run_id IN (SELECT run_id FROM runs WHERE run_id = ANY(%(run_ids)s) FOR NO KEY UPDATE SKIP LOCKED)
RETURNING run_id, EXISTS (
    SELECT FROM batch_items WHERE batch_items.run_id = runs.run_id AND status = 'CANCELLED'
) OR EXISTS (SELECT FROM erasures WHERE of_user = runs.user_id) AS cancelled;

-- name: dead_runs
-- No DECK could renew a lease while Postgres was down, so all get one more period after it starts.
SELECT run_id, user_id, trace_id FROM runs
WHERE holder = %(dead_holder)s OR (lease_until < now() AND pg_postmaster_start_time() + %(lease)s < now())
ORDER BY trace_id
FOR UPDATE SKIP LOCKED;

-- name: interrupt_steps
UPDATE steps
SET status_code = 'ERROR', error_code = 'INTERRUPTED', error_message = %(message)s,
    timestamp_completed = now()
WHERE (trace_id, user_id, run_id) = (%(trace_id)s, %(user_id)s, %(run_id)s)
  AND status_code = 'RUNNING';

-- name: append_interruption
SELECT append_steps(
    user_id, trace_id,
    to_jsonb(steps) - '{step_id, timestamp_created, duration_ms, detail}'::text[],
    jsonb_build_array(jsonb_build_object(
        'step_type', 'ERROR', 'status_code', 'ERROR', 'error_code', 'INTERRUPTED',
        'error_message', %(message)s::text, 'timestamp_completed', now())))
FROM steps
WHERE (trace_id, user_id, run_id) = (%(trace_id)s, %(user_id)s, %(run_id)s) AND step_type = 'INIT';
