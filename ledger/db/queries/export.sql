-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: strictest_content
SELECT coalesce(strictest(ARRAY(
    SELECT handling FROM blobs WHERE user_id = %(user_id)s
    UNION SELECT handling FROM batch_items WHERE user_id = %(user_id)s AND request IS NOT NULL
)), '{}') AS handling;

-- name: user_tables
SELECT name FROM user_tables() AS name;

-- name: open_export
SELECT open_export(CASE %(table)s WHEN 'steps' THEN 'whole_steps' ELSE %(table)s END, %(user_id)s);

-- name: fetch_export
FETCH 100 FROM exported;

-- name: close_export
CLOSE exported;

-- name: next_blobs
SELECT ref, warnings FROM blobs WHERE user_id = %(user_id)s AND ref > %(after)s
ORDER BY ref LIMIT 500;
