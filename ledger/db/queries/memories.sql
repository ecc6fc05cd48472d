-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: lock_shelf
INSERT INTO shelves (user_id, product) VALUES (%(user_id)s, %(product)s)
ON CONFLICT (user_id, product) DO UPDATE SET product = excluded.product
RETURNING last_place;

-- name: add_memory
WITH memory AS (
    INSERT INTO memories (
        memory_id, user_id, product, place, memory_type, sensitivity, mode, source_session_id,
        created_at, updated_at, passages, is_turn, content, extracted, given, source, timeline, terms)
    VALUES (
        %(memory_id)s, %(user_id)s, %(product)s, %(place)s, %(memory_type)s, %(sensitivity)s,
        %(mode)s, %(source_session_id)s, %(created_at)s, %(now)s, %(passages)s, %(is_turn)s,
        %(content)s, %(extracted)s, %(given)s, %(source)s, %(timeline)s, %(terms)s)
    RETURNING *
), queued AS (
    INSERT INTO chores (user_id, memory_id, kind)
    SELECT user_id, memory_id, kind FROM memory, unnest(%(chores)s::text[]) AS kind
)
SELECT * FROM memory;

-- name: memory
SELECT * FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: delete_memory
DELETE FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s RETURNING place;

-- name: describe_memory
-- An edit deletes the chore, so a description of the old text is not saved.
UPDATE memories SET extracted = %(extracted)s
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s
  AND EXISTS (SELECT FROM chores WHERE chore_id = %(chore_id)s);

-- name: sensitive_memories
SELECT count(*) FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s AND sensitivity = 'HIGH';

-- name: memories
SELECT memory_id, place, content, memory_type, product, sensitivity, mode, source, extracted, given,
       source_session_id, created_at, updated_at
FROM memories_matching(
    %(user_id)s, %(product)s, (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter)
ORDER BY created_at DESC, place DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: memories_at
SELECT memory.* FROM unnest(%(places)s::int[]) WITH ORDINALITY AS wanted (at, rank), LATERAL (
    SELECT memory_id, place, content, memory_type, product, sensitivity, mode, source, extracted,
           given, source_session_id, created_at, updated_at, timeline
    FROM memories_matching(
        %(user_id)s, %(product)s,
        (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter)
    WHERE place = at OFFSET 0
) AS memory
ORDER BY rank;
