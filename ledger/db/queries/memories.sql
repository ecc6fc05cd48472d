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
-- An edit ends the chore, so what was read from the old words is dropped.
UPDATE memories SET extracted = %(extracted)s
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s
  AND EXISTS (SELECT FROM chores WHERE chore_id = %(chore_id)s);

-- name: rewrite_session_summary
-- Should the session go on, its next summary must not bring the old words back.
UPDATE sessions SET summary = %(summary)s, summary_method = 'edited', forgotten_until = active_at
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: forget_session_summary
UPDATE sessions SET summary = NULL, summary_method = NULL, memory_id = NULL,
    forgotten_until = active_at
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: sensitive_memories
SELECT count(*) FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s AND sensitivity = 'HIGH';

-- name: memories
SELECT memory_id, content, memory_type, product, sensitivity, mode, source, extracted, given,
       source_session_id, created_at, updated_at
FROM memories_matching(
    %(user_id)s, %(product)s, (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter)
ORDER BY created_at DESC, place DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: term_counts
SELECT wanted AS term, known.memories, (
    SELECT memories FROM shelves WHERE user_id = %(user_id)s AND product = %(product)s) AS among
FROM unnest(%(terms)s::text[]) AS wanted, LATERAL (
    SELECT memories FROM vocabulary
    WHERE user_id = %(user_id)s AND product = %(product)s AND term = wanted OFFSET 0
) AS known;

-- name: places_by_meaning
SELECT place FROM search_memories(
    %(vector)s::vector, %(user_id)s, %(breadth)s, %(product)s,
    (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter, %(space_id)s);

-- name: places_by_words
-- A common term gives only the memories where it weighs most, so the cost stops growing.
SELECT place
FROM unnest(%(terms)s::text[], %(rarities)s::float[]) AS wanted (stem, rarity), LATERAL (
    SELECT weight, place FROM memory_terms
    WHERE user_id = %(user_id)s AND product = %(product)s AND term = stem
      AND (%(unfiltered)s OR EXISTS (
          SELECT FROM memories_matching(
              %(user_id)s, %(product)s,
              (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter)
          WHERE place = memory_terms.place OFFSET 0))
    ORDER BY weight DESC, place DESC LIMIT %(depth)s
) AS postings
GROUP BY place ORDER BY sum(rarity * weight) DESC, place DESC LIMIT %(breadth)s;

-- name: evidence
-- OFFSET 0 keeps each subquery a lookup by index, whatever the statistics say.
SELECT memory.*
FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT place, is_turn, extract(epoch FROM created_at)::float AS time,
           ARRAY(SELECT coalesce((terms -> term)::int, 0) FROM unnest(%(terms)s::text[]) AS term)
               AS weights
    FROM memories_matching(
        %(user_id)s, %(product)s,
        (%(types)s, %(since)s, %(until)s, %(sensitivities)s)::memory_filter)
    WHERE place = wanted OFFSET 0
) AS memory;

-- name: nearest_passages
SELECT wanted AS place, best.* FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT 1 - (embedding <=> %(vector)s::vector) AS similarity, starts_at, ends_at
    FROM memory_vectors
    WHERE user_id = %(user_id)s AND product = %(product)s AND place = wanted
      AND space_id = %(space_id)s
    ORDER BY 1 DESC LIMIT 1
) AS best;

-- name: vectors_are_locked
SELECT FROM pg_locks
WHERE relation = 'memory_vectors'::regclass AND mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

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
