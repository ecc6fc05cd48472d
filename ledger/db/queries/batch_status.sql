-- plan: afresh, since these tables may grow a thousandfold within one batch.

-- name: batch_by_id
SELECT * FROM batches WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s);

-- name: recent_batches
SELECT * FROM batches WHERE user_id = %(user_id)s ORDER BY created_at DESC LIMIT 50;

-- name: first_items
SELECT batch_id, module_name, name FROM batch_items
WHERE batch_id = ANY(%(batch_ids)s) AND user_id = %(user_id)s AND item_index = 0;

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

-- name: page_of_items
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
