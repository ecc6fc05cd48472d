-- plan: afresh, since these tables may grow a thousandfold within one batch.
-- OFFSET 0 keeps each join a look-up by key. Under row-level security the planner expects few rows.

-- name: keep_warnings
UPDATE blobs SET warnings = %(warnings)s WHERE ref = %(ref)s AND user_id = %(user_id)s;

-- name: about_content
SELECT expires_at, warnings FROM blobs WHERE ref = %(ref)s AND user_id = %(user_id)s;

-- name: lengthen_retention
-- Each request that named the content still limits it, by its own days and its location.
WITH allowed AS MATERIALIZED (
    SELECT named.ref, min(
        coalesce(ending.timestamp_created, init.timestamp_created) + make_interval(days => least(
            (%(days)s::jsonb ->> (blobs.handling ->> 'sensitivity'))::integer,
            (init.detail #>> '{storage, retention_days}')::numeric,
            CASE WHEN named.ref = init.input_ref
                  AND init.detail #>> '{storage, input_location}' = 'local_ephemeral' THEN 1 END
        )::integer)) AS until
    FROM steps AS init
    LEFT JOIN LATERAL (
        SELECT timestamp_created, output_ref, intermediate_refs FROM steps
        WHERE run_id = init.run_id AND step_type IN ('COMPLETE', 'ERROR', 'CANCEL') OFFSET 0
    ) AS ending ON true
    CROSS JOIN unnest(ARRAY[init.input_ref, ending.output_ref] || ARRAY(
        SELECT jsonb_array_elements_text(coalesce(init.intermediate_refs, '[]'))
        UNION SELECT jsonb_array_elements_text(coalesce(ending.intermediate_refs, '[]'))
    )) AS named (ref)
    CROSS JOIN LATERAL (
        SELECT handling FROM blobs WHERE (ref, user_id) = (named.ref, init.user_id) OFFSET 0
    ) AS blobs
    WHERE init.step_type = 'INIT' AND %(days)s::jsonb ? (blobs.handling ->> 'sensitivity')
    GROUP BY 1
    HAVING NOT starts_with(named.ref, %(ephemeral)s)
)
SELECT count(*) FILTER (WHERE keep_until(ref, until)) FROM allowed;

-- name: unsuccessful_counts
SELECT status, count(*), count(*) FILTER (WHERE is_kept) AS retryable FROM (
    SELECT shown_status(item) AS status,
           status <> 'PENDING' AND request IS NOT NULL AND expires_at > now() AS is_kept
    FROM batch_items AS item
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status <> 'SUCCESS'
    UNION ALL
    SELECT shown_status(item), false FROM batch_items AS item
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status = 'SUCCESS'
      AND result_expires_at <= now()
) AS items
GROUP BY 1;

-- name: kept_results
WITH kept AS NOT MATERIALIZED (
    SELECT result_expires_at, has_warnings FROM batch_items
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND result_expires_at > now()
)
SELECT (SELECT count(*) FROM kept WHERE has_warnings) AS with_warnings,
       (SELECT result_expires_at FROM kept ORDER BY 1 LIMIT 1) AS expires_at;

-- name: items
SELECT item_index, trace_id, name, output_ref, error_code, error_message,
       result_is_lost AND status IN ('SUCCESS', 'FALLBACK', 'PARTIAL') AS is_lost,
       shown_status(item) AS status,
       CASE WHEN result_expires_at > now() THEN result_expires_at END AS expires_at,
       coalesce(CASE WHEN has_warnings AND result_expires_at > now()
                THEN (SELECT warnings FROM blobs WHERE ref = output_ref) END, '[]') AS warnings
FROM batch_items AS item
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND item_index >= %(offset)s
  AND (NOT %(troubled)s OR has_warnings OR result_expires_at <= now()
       OR status NOT IN ('SUCCESS', 'FALLBACK', 'PENDING'))
ORDER BY item_index LIMIT %(limit)s;
