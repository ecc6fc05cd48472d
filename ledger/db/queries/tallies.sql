-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: lock_tallies
SELECT pg_advisory_xact_lock(hashtext('deck.tallies'));

-- name: any_untallied
SELECT FROM untallied LIMIT 1;

-- name: tally_ended
-- OFFSET 0 stops the planner from turning these index lookups into a scan of the table.
WITH taken AS (
    DELETE FROM untallied WHERE ctid = ANY(ARRAY(SELECT ctid FROM untallied LIMIT %(limit)s))
    RETURNING step_id
), ended AS (
    SELECT whose.user_id, taken.step_id, trace_id, run_id, ended_at, duration_ms, is_background,
           -- Version 0.1.0 gave a replay the status of the request that it repeated.
           CASE WHEN status_code = 'FALLBACK' AND calls = 0 THEN 'SUCCESS'
                -- A batch's item that went back to the queue to wait for its target has not failed.
                WHEN status_code IN ('ERROR', 'TIMEOUT') AND (
                    SELECT put_backs > 0 AND (item.status <> ending.status_code OR EXISTS (
                        SELECT FROM steps WHERE (trace_id, user_id) = (ending.trace_id, ending.user_id)
                                            AND step_index > ending.step_index))
                    FROM batch_items AS item
                    WHERE (item.batch_id, item.user_id, item_index)
                        = (ending.batch_id, ending.user_id, batch_item_index)
                ) THEN 'REQUEUED'
                ELSE status_code END AS status_code,
           -- Any other name is only what a caller typed.
           CASE WHEN module_name = ANY(%(modules)s) THEN module_name ELSE 'UNKNOWN' END AS module_name,
           CASE WHEN external IS NOT NULL THEN 'EXTERNAL'
                WHEN self_hosted IS NOT NULL THEN 'SELF_HOSTED' ELSE 'NONE' END AS tier,
           coalesce(external, self_hosted, unanswered, '') AS providers,
           self_hosted_usd, external_usd, unknown_costs
    FROM taken,
    LATERAL (
        SELECT user_id, trace_id, run_id, module_name, status_code, timestamp_created AS ended_at,
               duration_ms, step_type = 'COMPLETE' AS is_complete, step_index, batch_id, batch_item_index,
               step_type = 'NOTIFY' OR coalesce(policy ? 'background', false) AS is_background
        FROM steps WHERE step_id = taken.step_id OFFSET 0
    ) AS ending,
    LATERAL (
        -- `ledger/log/calls.py` has the same rules.
        SELECT count(*) AS calls,
               string_agg(DISTINCT target, ', ') FILTER (WHERE has_left) AS external,
               string_agg(DISTINCT target, ', ') FILTER (
                   WHERE NOT has_left AND answered AND (is_complete OR target <> 'deck')) AS self_hosted,
               string_agg(DISTINCT target, ', ') FILTER (WHERE target <> 'deck') AS unanswered,
               coalesce(sum(cost_units) FILTER (WHERE NOT has_left), 0) AS self_hosted_usd,
               coalesce(sum(cost_units) FILTER (WHERE has_left), 0) AS external_usd,
               count(*) FILTER (WHERE cost_units IS NULL AND step_type = 'TRANSFORM') AS unknown_costs
        FROM (
            SELECT step_type, called_name(provider_used, provider_requested) AS target, cost_units,
                   error_code, status_code IN ('SUCCESS', 'PARTIAL') AS answered,
                   step_type = 'NOTIFY' OR deployment_used ->> 'tier_used' = 'EXTERNAL' AS has_left
            FROM steps WHERE run_id = ending.run_id OFFSET 0
        ) AS step
        -- A webhook that was refused, or not set up, was never called.
        WHERE step_type = 'TRANSFORM'
           OR (step_type = 'NOTIFY' AND coalesce(error_code, '') NOT IN ('POLICY_REFUSED', 'SETUP_ERROR'))
    ) AS calls,
    LATERAL (VALUES (ending.user_id), (%(everyone)s)) AS whose (user_id)
), periods (period, length, kept_since) AS (
    VALUES ('minute', interval '1 minute', now() - interval '1 hour'),
           ('hour', '1 hour', now() - interval '2 days'),
           ('day', '24 hours', now() - interval '32 days'),
           ('ever', NULL, 'epoch')
), placed AS (
    SELECT * FROM ended, periods, coalesce(date_bin(length, ended_at, 'epoch'), 'epoch') AS starts_at
    WHERE starts_at >= kept_since
), old_tallies AS (
    DELETE FROM tallies USING periods
    WHERE user_id = ANY(ARRAY(SELECT DISTINCT user_id FROM ended))
      AND tallies.period = periods.period AND starts_at < kept_since
), old_latencies AS (
    DELETE FROM latencies USING periods
    WHERE user_id = ANY(ARRAY(SELECT DISTINCT user_id FROM ended))
      AND latencies.period = periods.period AND starts_at < kept_since
), listed AS (
    INSERT INTO endings
    SELECT user_id, module_name, status_code, tier, ended_at, step_id, providers,
           self_hosted_usd + external_usd, unknown_costs, trace_id, run_id, is_background
    FROM ended
), counted AS (
    INSERT INTO tallies
    SELECT user_id, period, starts_at, module_name, status_code, tier, providers,
           count(*), sum(self_hosted_usd), sum(external_usd), sum(unknown_costs), is_background
    FROM placed GROUP BY 1, 2, 3, 4, 5, 6, 7, is_background
    ON CONFLICT ON CONSTRAINT tallies_pkey DO UPDATE
    SET requests = tallies.requests + excluded.requests,
        self_hosted_usd = tallies.self_hosted_usd + excluded.self_hosted_usd,
        external_usd = tallies.external_usd + excluded.external_usd,
        unknown_costs = tallies.unknown_costs + excluded.unknown_costs
), timed AS (
    INSERT INTO latencies
    SELECT user_id, period, starts_at, tier, floor(4 * ln(greatest(duration_ms, 1)) / ln(2)),
           count(*), sum(duration_ms)
    FROM placed
    WHERE period <> 'ever' AND tier <> 'NONE' AND status_code = ANY(%(answered)s)
      AND duration_ms IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
    ON CONFLICT ON CONSTRAINT latencies_pkey DO UPDATE
    SET requests = latencies.requests + excluded.requests,
        total_ms = latencies.total_ms + excluded.total_ms
)
SELECT count(*) AS taken FROM taken;

-- name: tallies_by_time
SELECT starts_at, tier, sum(requests)::bigint AS requests,
       sum(self_hosted_usd)::float AS self_hosted_usd, sum(external_usd)::float AS external_usd
FROM tallies WHERE user_id = %(user_id)s AND period = %(period)s AND starts_at >= %(since)s
GROUP BY 1, 2;

-- name: tallies_by_place
SELECT module_name, tier, providers,
       tier = 'NONE' AND providers = '' AND status_code = 'SUCCESS' AS is_replay,
       sum(requests)::bigint AS requests,
       coalesce(sum(requests) FILTER (WHERE status_code = ANY(%(answered)s)), 0)::bigint AS answered,
       coalesce(sum(requests) FILTER (WHERE status_code IN ('ERROR', 'TIMEOUT')), 0)::bigint AS failed,
       coalesce(sum(requests) FILTER (WHERE status_code = 'FALLBACK'), 0)::bigint AS fell_back,
       sum(self_hosted_usd + external_usd)::float AS usd, sum(unknown_costs)::bigint AS unknown_costs
FROM tallies WHERE user_id = %(user_id)s AND period = %(period)s AND starts_at >= %(since)s
GROUP BY 1, 2, 3, 4 ORDER BY requests DESC, 1, 2, 3, 4;

-- name: latency_quantiles
-- Each is the mean of the bin that it falls in. The rows with no `starts_at` cover the whole time.
SELECT starts_at, tier,
       min(mean_ms) FILTER (WHERE so_far >= 0.5 * total) AS median_ms,
       min(mean_ms) FILTER (WHERE so_far >= 0.95 * total) AS p95_ms
FROM (
    SELECT starts_at, tier, sum(total_ms::float) / sum(requests::float) AS mean_ms,
           sum(sum(requests::float)) OVER (PARTITION BY starts_at, tier ORDER BY bin) AS so_far,
           sum(sum(requests::float)) OVER (PARTITION BY starts_at, tier) AS total
    FROM latencies WHERE user_id = %(user_id)s AND period = %(period)s AND starts_at >= %(since)s
    GROUP BY tier, bin, ROLLUP (starts_at)
) AS bins
GROUP BY 1, 2;

-- name: kinds_of_request
SELECT module_name, status_code, tier, is_background, sum(requests)::bigint AS requests
FROM tallies WHERE user_id = %(user_id)s AND period = %(period)s AND starts_at >= %(since)s
GROUP BY 1, 2, 3, 4;

-- name: count_endings
SELECT coalesce(sum(count), 0)::bigint AS count
FROM unnest(%(modules)s::text[], %(statuses)s::text[], %(tiers)s::text[], %(backgrounds)s::boolean[])
     AS kind (module, status, tier, is_background),
LATERAL (
    SELECT count(*) FROM endings
    WHERE (user_id, module_name, status_code, tier, is_background)
        = (%(user_id)s, kind.module, kind.status, kind.tier, kind.is_background)
      AND ended_at >= %(since)s AND ended_at < %(before)s
) AS of_kind;

-- name: latest_endings
-- The newest of each kind, then the newest of those: no filter has to pass over other rows.
SELECT latest.*, step.*
FROM (
    SELECT ending.*
    FROM unnest(%(modules)s::text[], %(statuses)s::text[], %(tiers)s::text[], %(backgrounds)s::boolean[])
         AS kind (module, status, tier, is_background),
    LATERAL (
        SELECT module_name, status_code, tier, is_background, ended_at, step_id, providers, usd::float,
               unknown_costs, trace_id, run_id
        FROM endings
        WHERE (user_id, module_name, status_code, tier, is_background)
            = (%(user_id)s, kind.module, kind.status, kind.tier, kind.is_background)
          AND ended_at >= %(since)s AND ended_at < %(before)s
        ORDER BY ended_at DESC, step_id DESC LIMIT %(offset)s::bigint + %(limit)s
    ) AS ending
    ORDER BY ended_at DESC, step_id DESC LIMIT %(limit)s OFFSET %(offset)s
) AS latest
LEFT JOIN LATERAL (
    SELECT user_id, human_readable, duration_ms, error_code, error_message,
           deployment_used ->> 'fallback_reason' AS fallback_reason,
           (SELECT email FROM users WHERE user_id = steps.user_id) AS email
    FROM steps WHERE step_id = latest.step_id OFFSET 0
) AS step ON true
ORDER BY ended_at DESC, step_id DESC;
