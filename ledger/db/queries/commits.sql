-- name: record_commits
SELECT * FROM deck.record_commits(%(role)s, %(user_id)s, %(commits)s);

-- name: record_together
-- The short lock timeout is because the user's other requests are queued behind this one.
SELECT (recorded).* FROM (
    SELECT deck.record_commits(%(role)s, %(user_id)s, %(commits)s) AS recorded
    FROM set_config('lock_timeout', '250ms', true) OFFSET 0) AS once;

-- name: plan_by_keys
-- A commit's statements go by keys. A plan made while a table was small would go on scanning it.
SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true);

-- name: commit_landed
SELECT EXISTS (SELECT FROM runs WHERE run_id = %(run_id)s AND commits = %(commits)s) AS is_counted,
       EXISTS (SELECT FROM steps WHERE step_id = %(last_step_id)s) AS has_last_step;
