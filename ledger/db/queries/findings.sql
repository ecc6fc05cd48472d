-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: add_findings
INSERT INTO audit_results (user_id, trace_id, run_id, step_id, auditor, rule, message)
SELECT user_id, trace_id, run_id, step_id, %(auditor)s, rule, message
FROM jsonb_to_recordset(%(findings)s) AS found ("position" bigint, step_id uuid, rule text, message text),
LATERAL (SELECT * FROM audits WHERE audits.position = found.position OFFSET 0) AS audit;

-- name: recent_findings
SELECT finding_id, found_at, auditor, rule, message, trace_id, step_id, user_id, count(*) OVER () AS total
FROM audit_results WHERE found_at > now() - make_interval(days => %(days)s)
ORDER BY found_at DESC, trace_id, rule LIMIT %(limit)s;

-- name: latest_findings
SELECT finding_id, found_at, auditor, rule, message, trace_id, step_id, user_id
FROM audit_results
WHERE (%(user_id)s::uuid IS NULL OR user_id = %(user_id)s)
  AND found_at < %(before)s
ORDER BY found_at DESC, finding_id DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: count_findings
SELECT count(*) FROM audit_results
WHERE (%(user_id)s::uuid IS NULL OR user_id = %(user_id)s) AND found_at < %(before)s;
