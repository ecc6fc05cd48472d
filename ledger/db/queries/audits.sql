-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: lock_audits
SELECT pg_advisory_xact_lock(hashtext('deck.audits'));

-- name: unaudited
SELECT position, run_id::text, steps AS steps_audited,
       (SELECT count(*) FROM steps WHERE run_id = audits.run_id) AS steps,
       (SELECT true FROM reviews WHERE trace_id = audits.trace_id)
           AND user_id = %(owner)s AS is_review
FROM audits
WHERE light_ts IS NULL AND position > %(after)s
  AND (SELECT true FROM runs WHERE run_id = audits.run_id) IS NULL
ORDER BY position LIMIT %(limit)s;

-- name: steps_to_audit
-- OFFSET 0 stops the planner from turning these index lookups into a scan of the table.
SELECT step.* FROM unnest(%(run_ids)s::uuid[]) AS wanted (run), LATERAL (
    SELECT run_id::text, step_id::text, step_index, step_type, status_code, profile, module_name,
           provider_requested, called_name(provider_used, provider_requested) AS provider_used,
           model_id, policy, data_sensitivity, pii_detected,
           input_type, input_hash, output_hash, duration_ms, confidence::float, cost_units::float,
           batch_id IS NOT NULL AS in_batch,
           output_ref IS NOT NULL AS has_output,
           deployment_used ->> 'mode' AS mode,
           deployment_used ->> 'tier_used' AS tier,
           deployment_used -> 'fallback_activated' = 'true' AS fell_back,
           detail ? 'replayed_from' AS replayed,
           work_in(detail, tokens_input, tokens_output, input_size_bytes) AS work,
           -- A plain hash, from version 0.1.0, cannot be compared with a later request's encrypted one.
           CASE WHEN step_type = 'INIT' THEN (
               SELECT sha256 FROM blobs WHERE ref = input_ref
                 AND (sha256 !~ '^[0-9a-f]+$' OR input_hash ~ '^[0-9a-f]+$')) END
               AS stored_input_hash,
           CASE WHEN step_type = 'PERSIST' THEN (SELECT sha256 FROM blobs WHERE ref = output_ref) END
               AS stored_output_hash,
           step_index - 1 <> lag(step_index, 1, 0) OVER (ORDER BY step_index) AND (
               SELECT true FROM steps AS before
               WHERE (before.trace_id, before.user_id, before.step_index)
                   = (steps.trace_id, steps.user_id, steps.step_index - 1)
           ) IS NULL AS follows_gap
    FROM steps WHERE run_id = run ORDER BY step_index OFFSET 0
) AS step;

-- name: usual_calls
-- The quartiles of each measure, as it stands and for each unit of work.
SELECT module_name, provider_used, model_id, measure,
       percentile_cont('{0.25, 0.5, 0.75}'::float[]) WITHIN GROUP (ORDER BY amount) AS whole,
       percentile_cont('{0.25, 0.5, 0.75}'::float[]) WITHIN GROUP (ORDER BY amount / work) AS per_unit
FROM (
    SELECT module_name, called_name(provider_used, provider_requested) AS provider_used, model_id,
           duration_ms, cost_units,
           work_in(detail, tokens_input, tokens_output, input_size_bytes) AS work
    FROM steps WHERE step_type = 'TRANSFORM' AND status_code = 'SUCCESS'
    ORDER BY timestamp_created DESC LIMIT %(calls)s
) AS call,
LATERAL (VALUES ('duration_ms', greatest(duration_ms, 1)::float), ('cost_units', cost_units::float))
    AS measured (measure, amount)
WHERE amount > 0
GROUP BY 1, 2, 3, 4 HAVING count(*) >= %(at_least)s;

-- name: recent_fallbacks
SELECT module_name, array_agg(fell_back ORDER BY position) AS fell_back
FROM (SELECT * FROM audits WHERE fell_back IS NOT NULL ORDER BY position DESC LIMIT %(requests)s)
    AS recent
GROUP BY module_name;

-- name: record_audits
UPDATE audits
SET light_ts = now(), status = done.status, steps = done.steps, module_name = done.module_name,
    fell_back = done.fell_back, awaits_seal = done.awaits_seal, awaits_review = done.awaits_review
FROM jsonb_to_recordset(%(audits)s) AS done (
    "position" bigint, status text, steps integer, module_name text, fell_back boolean,
    awaits_seal boolean, awaits_review text)
WHERE audits.position = done.position;
