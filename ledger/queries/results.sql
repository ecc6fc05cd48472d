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

-- name: item_counts
-- `results` asks for a look at each item's stored result, which costs more than the rest.
SELECT CASE WHEN status = 'PENDING' AND run_id IS NOT NULL THEN 'RUNNING'
            WHEN %(results)s AND status IN ('SUCCESS', 'FALLBACK', 'PARTIAL') AND ref IS NULL
            THEN 'EXPIRED' ELSE status END AS status,
       count(*),
       count(*) FILTER (WHERE status <> 'PENDING' AND request IS NOT NULL AND item.expires_at > now())
           AS retryable,
       count(*) FILTER (WHERE warnings <> '[]') AS with_warnings,
       min(blobs.expires_at) AS expires_at
FROM batch_items AS item
LEFT JOIN LATERAL (
    SELECT ref, expires_at, warnings FROM blobs
    WHERE %(results)s AND ref = output_ref AND expires_at > now() OFFSET 0
) AS blobs ON true
WHERE (batch_id, item.user_id) = (%(batch_id)s, %(user_id)s)
GROUP BY 1;

-- name: items
SELECT * FROM (
    SELECT item_index, trace_id, name, output_ref, error_code, error_message,
           CASE WHEN status = 'PENDING' AND run_id IS NOT NULL THEN 'RUNNING'
                WHEN status IN ('SUCCESS', 'FALLBACK', 'PARTIAL') AND ref IS NULL THEN 'EXPIRED'
                ELSE status END AS status,
           blobs.expires_at, coalesce(warnings, '[]') AS warnings
    FROM batch_items AS item
    LEFT JOIN LATERAL (
        SELECT ref, expires_at, warnings FROM blobs WHERE ref = output_ref AND expires_at > now() OFFSET 0
    ) AS blobs ON true
    WHERE (batch_id, item.user_id) = (%(batch_id)s, %(user_id)s) AND item_index >= %(offset)s
) AS item
WHERE NOT %(troubled)s OR warnings <> '[]'
   OR status NOT IN ('SUCCESS', 'FALLBACK', 'PENDING', 'RUNNING')
ORDER BY item_index LIMIT %(limit)s;
