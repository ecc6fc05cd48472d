-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: texts_to_embed
SELECT chore_id, kind, memory_id, event_id, item.* FROM chores, LATERAL (
    SELECT content AS text, sensitivity, mode, ARRAY(
        SELECT starts_at FROM memory_vectors
        WHERE (user_id, product, place, space_id)
            = (memories.user_id, memories.product, memories.place, %(space_id)s)) AS embedded
    FROM memories
    WHERE (memory_id, user_id) = (chores.memory_id, chores.user_id)
    UNION ALL
    SELECT left(event_type || ': ' || payload::text, 4000), sensitivity, mode, '{}' FROM events
    WHERE (event_id, user_id) = (chores.event_id, chores.user_id)
    OFFSET 0
) AS item
WHERE chore_id = ANY(%(chore_ids)s)
ORDER BY chore_id;

-- name: hold_memories
-- Locks memories before their chores, as forgetting does, so that the two cannot deadlock.
SELECT FROM memories WHERE user_id = %(user_id)s AND memory_id = ANY(%(memory_ids)s) FOR KEY SHARE;

-- name: save_vectors
WITH given AS (
    SELECT chores.user_id, memory_id, event_id, starts_at, ends_at, embedding::vector
    FROM unnest(%(chore_ids)s::bigint[], %(starts)s::int[], %(ends)s::int[], %(vectors)b::text[])
        AS vectors (chore_id, starts_at, ends_at, embedding)
    JOIN chores USING (chore_id)
), for_events AS (
    UPDATE events SET space_id = %(space_id)s, embedding = given.embedding
    FROM given WHERE (events.event_id, events.user_id) = (given.event_id, given.user_id)
)
INSERT INTO memory_vectors
SELECT user_id, product, place, %(space_id)s, starts_at, ends_at, embedding FROM given, LATERAL (
    SELECT product, place FROM memories
    WHERE (memory_id, user_id) = (given.memory_id, given.user_id) OFFSET 0) AS memory
ON CONFLICT DO NOTHING;

-- name: live_spaces
SELECT space_id, name, dimensions, role FROM spaces WHERE role IS NOT NULL;

-- name: hold_spaces
SELECT pg_advisory_xact_lock_shared(hashtext('deck.spaces'));

-- name: lock_spaces
SELECT pg_advisory_xact_lock(hashtext('deck.spaces'));

-- name: assign_space
INSERT INTO spaces (name, dimensions, role) VALUES (%(name)s, %(dimensions)s, %(role)s)
ON CONFLICT (name, dimensions) DO UPDATE SET role = excluded.role;

-- name: retire_space
WITH retired AS (UPDATE spaces SET role = NULL WHERE role = %(role)s RETURNING space_id)
DELETE FROM memory_vectors WHERE space_id = (SELECT space_id FROM retired);

-- name: promote_space
WITH waiting AS (UPDATE chores SET kind = 'embed' WHERE kind = 'reembed')
UPDATE spaces SET role = 'current' WHERE role = 'next';

-- name: drop_reembedding
DELETE FROM chores WHERE kind = 'reembed';

-- name: queue_reembedding
-- Whatever lacks a vector in the space, and is not already waiting for one.
WITH space AS (SELECT space_id FROM spaces WHERE role = %(role)s),
retried AS (UPDATE chores SET due_at = now(), set_aside = NULL WHERE kind IN ('embed', 'reembed'))
INSERT INTO chores (user_id, kind, memory_id, event_id)
SELECT user_id, %(kind)s, memory_id, event_id FROM (
    SELECT user_id, memory_id, NULL::uuid AS event_id FROM memories
    WHERE passages > 0 AND NOT EXISTS (
        SELECT FROM memory_vectors JOIN space USING (space_id)
        WHERE (user_id, product, place) = (memories.user_id, memories.product, memories.place))
    UNION ALL
    SELECT user_id, NULL, event_id FROM events
    WHERE space_id IS DISTINCT FROM (SELECT space_id FROM space)
    EXCEPT
    SELECT user_id, memory_id, event_id FROM chores WHERE kind IN ('embed', 'reembed')
) AS lacking;
