-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: known_damage
SELECT EXISTS (SELECT FROM log_checks WHERE is_damaged) AS is_damaged,
       ARRAY(SELECT message FROM anchor_failures ORDER BY 1) AS anchor_failures,
       (SELECT count(*) FROM blobs WHERE damage IS NOT NULL AND NOT is_expired(blobs)) AS damaged_files;

-- name: log_checks
SELECT subject, resume_at FROM log_checks;

-- name: forget_log_checks
DELETE FROM log_checks;

-- name: record_log_check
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

-- name: set_anchor_failures
WITH earlier AS (DELETE FROM anchor_failures)
INSERT INTO anchor_failures SELECT unnest(%(messages)s::text[]);

-- name: read_one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;

-- name: runs_of_trace
SELECT (SELECT step_count FROM traces WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)),
       ARRAY(
           SELECT run_id FROM steps WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)
           UNION SELECT run_id FROM seals WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)
       ) AS run_ids;

-- name: seals_of_runs
SELECT seal.* FROM unnest(%(run_ids)s::uuid[]) AS wanted (run), LATERAL (
    SELECT first_leaf, hashes, tags, run_id::text, trace_id::text, step_ids, personal_hashes, salt,
           tombstone_leaf,
           (SELECT tombstone FROM seals AS later WHERE first_leaf = seals.tombstone_leaf) AS erased_by
    FROM seals WHERE run_id = run OFFSET 0
) AS seal;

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
