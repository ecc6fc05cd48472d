-- name: queue_depths
SELECT 'batch' AS queue, count(*) AS depth FROM batch_items WHERE status = 'PENDING'
UNION ALL
SELECT kind, count(*) FROM chores WHERE set_aside IS NULL GROUP BY kind;
