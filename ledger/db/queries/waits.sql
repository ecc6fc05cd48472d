-- name: put_back_item
WITH item AS (
    UPDATE batch_items
    SET starts = starts - 1, put_backs = put_backs + 1, failures = failures + %(counts_as_failure)s::integer
    WHERE run_id = %(run_id)s AND status = 'PENDING'
    RETURNING batch_id, user_id, module_name
)
INSERT INTO batch_waits AS wait (
    batch_id, user_id, module_name, targets, reason, probed_module, next_try_at)
SELECT batch_id, user_id, module_name, %(targets)s, %(reason)s, %(probed_module)s, now() + %(pause)s
FROM item
ON CONFLICT (batch_id, user_id, module_name) DO UPDATE
SET targets = excluded.targets, reason = excluded.reason, probed_module = excluded.probed_module,
    tries = wait.tries + (wait.trial IS NOT NULL)::integer, tried_at = now(),
    next_try_at = excluded.next_try_at, trial = NULL;

-- name: end_wait
DELETE FROM batch_waits
WHERE (batch_id, user_id, module_name) = (%(batch_id)s, %(user_id)s, %(module_name)s);

-- name: end_waits
DELETE FROM batch_waits WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s);

-- name: waits_of_batch
SELECT module_name, targets, reason, since, tries, trial, now() - since AS lasted,
       EXISTS (
           SELECT FROM batch_items AS item
           WHERE (batch_id, user_id, module_name) = (wait.batch_id, wait.user_id, wait.module_name)
             AND status = 'PENDING' AND run_id IS NOT NULL) AS is_running
FROM batch_waits AS wait WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s)
ORDER BY since;

-- name: drop_idle_waits
DELETE FROM batch_waits AS wait WHERE NOT EXISTS (
    SELECT FROM batch_items
    WHERE (batch_id, user_id, module_name) = (wait.batch_id, wait.user_id, wait.module_name)
      AND status = 'PENDING');

-- name: due_waits
SELECT batch_id, user_id, module_name, probed_module, tried_at, now() - tried_at AS untried_for
FROM batch_waits WHERE trial IS NULL AND next_try_at <= now();

-- name: allow_trial
UPDATE batch_waits SET trial = %(trial)s
WHERE (batch_id, user_id, module_name) = (%(batch_id)s, %(user_id)s, %(module_name)s)
  AND tried_at = %(tried_at)s;
