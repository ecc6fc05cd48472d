-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: sherpa_work
SELECT kind, first.due_at <= now() AS is_due,
       EXISTS (SELECT FROM chores WHERE kind = kinds.kind AND set_aside IS NULL) AS is_queued
FROM unnest('{embed, reembed, describe, notify, transcribe, read, summarise, remember}'::text[])
    AS kinds (kind), LATERAL (
    SELECT due_at FROM chores WHERE kind = kinds.kind ORDER BY due_at LIMIT 1
) AS first
UNION ALL SELECT 'reembed', true, true FROM spaces WHERE role = 'next'
UNION ALL SELECT 'purge', true, true WHERE EXISTS (SELECT FROM purges WHERE due_at <= now())
UNION ALL SELECT 'review', EXISTS (SELECT FROM state WHERE review_at <= %(now)s), false
UNION ALL SELECT 'close', EXISTS (
    SELECT FROM sessions WHERE ended_at IS NULL AND active_at < %(idle_since)s), false;

-- name: claim_chore
-- A claim only postpones the chore, so if the DECK that claimed it dies, it falls due again.
UPDATE chores SET due_at = now() + %(lease)s, tries = tries + 1
WHERE chore_id = (
    SELECT chore_id FROM chores WHERE kind = %(kind)s AND due_at <= now()
    ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING chore_id, user_id, memory_id, event_id, tries, set_aside;

-- name: claim_chore_in_turn
-- Users take turns, so that one's thousand files do not hold up another's one.
UPDATE chores SET due_at = now() + %(lease)s, tries = tries + 1
WHERE chore_id = (
    SELECT chore_id FROM chores
    WHERE kind = %(kind)s AND user_id > %(after)s AND NOT is_bulk AND due_at <= now()
      AND (%(even_set_aside)s OR set_aside IS NULL)
    ORDER BY user_id, is_bulk, due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING chore_id, user_id, memory_id, event_id, tries, set_aside;

-- name: renew_chore
-- No row if it was deleted, or if its lease ran out and it was claimed again.
UPDATE chores SET due_at = now() + %(lease)s WHERE chore_id = %(chore_id)s AND tries = %(tries)s
RETURNING chore_id;

-- name: release_chore
UPDATE chores SET due_at = now(), tries = tries - 1 WHERE chore_id = %(chore_id)s;

-- name: queue_chore
INSERT INTO chores (user_id, memory_id, kind, is_bulk, due_at)
VALUES (%(user_id)s, %(memory_id)s, %(kind)s, %(is_bulk)s, now() + %(delay)s);

-- name: drop_chores
DELETE FROM chores WHERE user_id = %(user_id)s AND memory_id = %(memory_id)s AND kind = ANY(%(kinds)s);

-- name: restart_file_chores
-- Under a new id, a chore is lost to whoever is doing it.
UPDATE chores SET chore_id = DEFAULT, due_at = now(), tries = 0
WHERE user_id = %(user_id)s AND memory_id = %(memory_id)s
  AND kind IN ('transcribe', 'read', 'summarise');

-- name: wait_for_model
-- A call that never reached the model does not count as a try.
UPDATE chores SET due_at = now() + %(delay)s, tries = tries - 1, set_aside = 'WAITING'
WHERE chore_id = %(chore_id)s;

-- name: user_with_chores
(SELECT user_id FROM chores WHERE kind = %(kind)s AND due_at <= now() AND NOT is_bulk
 ORDER BY due_at LIMIT 1)
UNION ALL
(SELECT user_id FROM chores WHERE kind = %(kind)s AND due_at <= now() ORDER BY due_at LIMIT 1)
LIMIT 1;

-- name: claim_chores_of_user
UPDATE chores SET due_at = now() + %(lease)s
WHERE chore_id = ANY(ARRAY(
    SELECT chore_id FROM chores
    WHERE user_id = %(user_id)s AND kind = %(kind)s AND is_bulk = %(is_bulk)s AND due_at <= now()
    ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED))
RETURNING chore_id;

-- name: unembedded_memories
SELECT chore_id, set_aside, is_bulk FROM chores
WHERE user_id = %(user_id)s AND memory_id IS NOT NULL AND kind = 'embed' AND EXISTS (
    SELECT FROM memories
    WHERE (memory_id, user_id, product) = (chores.memory_id, chores.user_id, %(product)s) OFFSET 0)
ORDER BY set_aside NULLS FIRST, is_bulk, chore_id LIMIT %(limit)s;

-- name: finish_chores
DELETE FROM chores WHERE chore_id = ANY(%(chore_ids)s);

-- name: hand_chores_to_next_space
UPDATE chores SET kind = 'reembed', due_at = now(), set_aside = NULL
WHERE chore_id = ANY(%(chore_ids)s);

-- name: put_off_chores
UPDATE chores SET due_at = now() + %(delay)s, set_aside = %(set_aside)s
WHERE chore_id = ANY(%(chore_ids)s);

-- name: embedding_backlog
SELECT count(*) - count(set_aside) AS waiting, count(set_aside) AS set_aside,
       count(*) FILTER (WHERE kind = 'reembed' AND set_aside IS NULL) AS reembedding
FROM chores WHERE kind IN ('embed', 'reembed');
