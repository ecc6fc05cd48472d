-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: known_damage
SELECT EXISTS (SELECT FROM log_checks WHERE is_damaged) AS is_damaged,
       ARRAY(SELECT message FROM anchor_failures ORDER BY 1) AS anchor_failures,
       (SELECT count(*) FROM blobs WHERE damage IS NOT NULL AND NOT is_expired(blobs)) AS damaged_files;

-- name: resume_points
SELECT subject, resume_at FROM log_checks;

-- name: forget_log_checks
DELETE FROM log_checks;

-- name: record_log_check
-- `is_damaged` is cleared only when a pass ends (`resume_at` is null) having found nothing.
INSERT INTO log_checks AS old
VALUES (%(subject)s, %(resume_at)s::text, %(found)s AND %(resume_at)s::text IS NOT NULL, %(found)s)
ON CONFLICT (subject) DO UPDATE
SET resume_at = excluded.resume_at,
    damaged_in_pass = (%(found)s OR old.damaged_in_pass) AND excluded.resume_at IS NOT NULL,
    is_damaged = %(found)s OR old.damaged_in_pass OR (old.is_damaged AND excluded.resume_at IS NOT NULL);

-- name: add_damage
-- Damage that lasts is found again each week, so that it stays among the latest findings.
WITH found AS (
    SELECT * FROM jsonb_to_recordset(%(found)s) AS found (trace_id uuid, run_id uuid, step_id uuid, message text)
), flagged AS (
    UPDATE audits SET status = 'FLAGGED' WHERE run_id = ANY(ARRAY(SELECT run_id FROM found))
    RETURNING run_id, user_id
), fresh AS (
    SELECT trace_id, step_id, message FROM found
    EXCEPT
    SELECT trace_id, step_id, message FROM audit_results
    WHERE rule = 'damaged_log' AND found_at > now() - interval '6 days'
)
INSERT INTO audit_results (user_id, trace_id, run_id, step_id, auditor, rule, message)
SELECT coalesce(flagged.user_id, (SELECT user_id FROM users WHERE is_owner)), trace_id,
       flagged.run_id, step_id, 'LIGHT', 'damaged_log', message
FROM found LEFT JOIN flagged USING (run_id)
WHERE ROW(trace_id, step_id, message)::text IN (SELECT fresh::text FROM fresh);

-- name: step_counts
WITH request AS (
    SELECT run AS run_id, audit.*, counted.* FROM unnest(%(run_ids)s::uuid[]) AS wanted (run)
    LEFT JOIN LATERAL (
        SELECT trace_id, user_id, steps AS steps_audited, light_ts IS NOT NULL AND NOT awaits_seal AS is_settled
        FROM audits WHERE run_id = run LIMIT 1
    ) AS audit ON true,
    LATERAL (SELECT count(*) AS steps, bool_or(profile = 'FULL') AS is_full FROM steps WHERE run_id = run) AS counted
), trace AS MATERIALIZED (
    SELECT trace_id, user_id,
           (SELECT step_count FROM traces WHERE (trace_id, user_id) = (named.trace_id, named.user_id))
           = (SELECT count(*) FROM steps WHERE (trace_id, user_id) = (named.trace_id, named.user_id)) AS adds_up
    FROM (SELECT DISTINCT trace_id, user_id FROM request) AS named
)
SELECT run_id, trace_id IS NOT NULL AS is_announced, steps, steps_audited, adds_up AS trace_adds_up,
       is_full AND is_settled AND (SELECT true FROM seals WHERE run_id = request.run_id) IS NULL AS lacks_seal
FROM request LEFT JOIN trace USING (trace_id, user_id);

-- name: unannounced_steps
-- A trigger adds an `audits` row for every request, so these steps were inserted with triggers off.
SELECT step.* FROM (
    SELECT DISTINCT run_id AS run FROM steps
    WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s) OFFSET 0
) AS request,
LATERAL (SELECT trace_id::text, step_id::text FROM steps WHERE run_id = run OFFSET 0) AS step
WHERE (SELECT true FROM audits WHERE run_id = run LIMIT 1) IS NULL
LIMIT %(limit)s;

-- name: shortened_requests
-- Requests with fewer steps than were audited, unless their seal already shows the loss.
SELECT trace_id::text, run_id::text FROM audits,
LATERAL (SELECT count(*) AS remaining FROM steps WHERE run_id = audits.run_id) AS counted
WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s) AND remaining < steps
  AND remaining >= coalesce((SELECT length(hashes) / 32 FROM seals WHERE run_id = audits.run_id), 0)
LIMIT %(limit)s;

-- name: shortened_traces
-- Traces that lost steps before an audit counted them. Losses since then are found by request.
SELECT trace_id::text FROM (
    SELECT trace_id, user_id, sum(greatest(steps - remaining, 0)) AS lost_since_audit FROM audits,
    LATERAL (SELECT count(*) AS remaining FROM steps WHERE run_id = audits.run_id) AS counted
    WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s)
    GROUP BY trace_id, user_id
) AS named
WHERE (SELECT step_count FROM traces WHERE (trace_id, user_id) = (named.trace_id, named.user_id))
    > (SELECT count(*) FROM steps WHERE (trace_id, user_id) = (named.trace_id, named.user_id))
      + lost_since_audit
LIMIT %(limit)s;

-- name: run_after_steps
SELECT run_id FROM steps WHERE run_id > %(start)s ORDER BY run_id OFFSET %(steps)s LIMIT 1;
