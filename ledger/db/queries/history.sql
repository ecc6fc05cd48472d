-- name: trace_user
-- Two users may pick the same trace id. The owner, who sees both, gets their own.
-- A trace that was deleted is still known by its seals.
SELECT user_id FROM (
    SELECT user_id FROM traces WHERE trace_id = %(trace_id)s
    UNION ALL SELECT user_id FROM seals WHERE trace_id = %(trace_id)s
) AS known
ORDER BY user_id = %(user_id)s DESC LIMIT 1;

-- name: trace_steps
SELECT *, CASE WHEN step_type IN ('TRANSFORM', 'FALLBACK') THEN called_name(provider_used, provider_requested)
               ELSE planned_name(provider_used, deployment_used, run_id) END AS target
FROM sys_log WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s) ORDER BY step_index;

-- name: recent_requests
-- A replay called nothing, so it has no target.
SELECT *, CASE WHEN (SELECT true FROM steps WHERE run_id = latest.run_id AND step_type = 'TRANSFORM' LIMIT 1)
               THEN planned_name(provider_used, deployment_used, run_id) END AS target
FROM (SELECT * FROM requests ORDER BY timestamp_created DESC LIMIT %(limit)s) AS latest
ORDER BY timestamp_created DESC;

-- name: costs
SELECT (timestamp_created AT TIME ZONE 'UTC')::date AS day,
       module_name AS module,
       called_name(provider_used, provider_requested) AS provider,
       deployment_used ->> 'tier_used' AS tier,
       count(*) AS calls,
       count(*) FILTER (WHERE status_code = 'SUCCESS') AS answered,
       -- Work inside DECK is an answer only if it is all that a request took.
       count(*) FILTER (WHERE status_code = 'SUCCESS' AND (provider_used <> 'deck' OR (
           SELECT bool_or(step_type = 'COMPLETE')
                  AND NOT bool_or(step_type = 'TRANSFORM' AND provider_used <> 'deck' AND status_code = 'SUCCESS')
           FROM steps WHERE run_id = call.run_id))) AS answers,
       count(*) - count(cost_units) AS unknown_costs,
       sum(cost_units) AS cost_usd
FROM steps AS call
WHERE step_type = 'TRANSFORM' AND status_code <> 'RUNNING'
  AND timestamp_created >= date_trunc('day', now(), 'UTC') - make_interval(days => %(days)s - 1)
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3;

-- name: external_calls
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

-- name: in_progress
SELECT runs.trace_id, runs.user_id, first.*
FROM runs, LATERAL (
    SELECT module_name, human_readable, timestamp_created FROM steps
    WHERE run_id = runs.run_id ORDER BY step_index LIMIT 1
) AS first
ORDER BY timestamp_created LIMIT %(limit)s;

-- name: run_steps
SELECT *, NULL AS target FROM sys_log WHERE run_id = %(run_id)s ORDER BY step_index;
