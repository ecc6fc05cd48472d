-- name: allow_sorting
SELECT set_config('enable_sort', %(setting)s, true);

-- name: follow_indexes
SELECT set_config('enable_bitmapscan', 'off', true), set_config('enable_seqscan', 'off', true);

-- name: read_one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
