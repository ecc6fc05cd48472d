-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: in_progress
SELECT runs.trace_id, first.*
FROM runs, LATERAL (
    SELECT module_name, human_readable, timestamp_created FROM steps
    WHERE run_id = runs.run_id ORDER BY step_index LIMIT 1
) AS first
ORDER BY timestamp_created LIMIT %(limit)s;

-- name: latest_findings
SELECT finding_id, found_at, auditor, rule, message, trace_id, step_id
FROM audit_results
WHERE (%(user_id)s::uuid IS NULL OR user_id = %(user_id)s)
  AND (found_at, finding_id) < (%(before)s, %(before_id)s)
ORDER BY found_at DESC, finding_id DESC LIMIT %(limit)s;

-- name: some_emails
SELECT email FROM users WHERE email IS NOT NULL ORDER BY email LIMIT %(limit)s;

-- name: products_of
SELECT product FROM state WHERE user_id = %(user_id)s
UNION SELECT product FROM shelves WHERE user_id = %(user_id)s
ORDER BY 1;
