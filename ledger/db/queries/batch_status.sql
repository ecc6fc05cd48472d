-- plan: afresh, since these tables may grow a thousandfold within one batch.

-- name: batch_by_id
SELECT * FROM batches WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s);

-- name: recent_batches
SELECT * FROM batches WHERE user_id = %(user_id)s ORDER BY created_at DESC LIMIT 50;

-- name: first_items
SELECT batch_id, module_name, name FROM batch_items
WHERE batch_id = ANY(%(batch_ids)s) AND user_id = %(user_id)s AND item_index = 0;

-- name: unsuccessful_counts
-- The stored statuses are counted from indexes alone. Running and expired items then change group.
WITH item AS NOT MATERIALIZED (
    SELECT *, shown_status(batch_items) AS shown FROM batch_items
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s)
), changed AS (
    SELECT status, shown, count(*) FROM item
    WHERE status = 'PENDING' AND run_id IS NOT NULL GROUP BY 1, 2
    UNION ALL
    SELECT status, shown, count(*) FROM item
    WHERE status <> 'PENDING' AND result_expires_at <= now() GROUP BY 1, 2
)
SELECT status, sum(count)::bigint AS count, sum(retryable)::bigint AS retryable FROM (
    SELECT status, count(*), count(*) FILTER (WHERE status <> 'PENDING' AND expires_at > now()) AS retryable
    FROM item WHERE status <> 'SUCCESS' AND request IS NOT NULL GROUP BY 1
    UNION ALL SELECT status, count(*), 0 FROM item WHERE status <> 'SUCCESS' AND request IS NULL GROUP BY 1
    UNION ALL SELECT status, -count, 0 FROM changed
    UNION ALL SELECT shown, count, 0 FROM changed
) AS counts
WHERE status <> 'SUCCESS' GROUP BY 1;

-- name: only_warned_count
SELECT count(*) FROM batch_items AS item
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND has_warnings
  AND shown_status(item) IN ('SUCCESS', 'FALLBACK', 'PENDING', 'RUNNING');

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
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s)
  AND (%(troubled)s OR item_index >= %(offset)s)
  AND (NOT %(troubled)s OR has_warnings OR result_expires_at <= now()
       OR status NOT IN ('SUCCESS', 'FALLBACK', 'PENDING'))
ORDER BY item_index LIMIT %(limit)s OFFSET CASE WHEN %(troubled)s THEN %(offset)s ELSE 0 END;
