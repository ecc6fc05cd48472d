-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: term_counts
-- Scores must not tell which words a withheld memory has. It hardly changes a common word's count.
SELECT wanted AS term, known.memories, (
    SELECT memories FROM shelves WHERE user_id = %(user_id)s AND product = %(product)s) AS among
FROM unnest(%(terms)s::text[]) AS wanted, LATERAL (
    SELECT memories - CASE WHEN %(withheld)s > 0 AND memories <= 300 THEN (
        SELECT count(*) FROM memory_terms AS posting
        WHERE user_id = %(user_id)s AND product = %(product)s AND term = wanted AND (
            SELECT sensitivity = 'HIGH' FROM memories
            WHERE user_id = %(user_id)s AND product = %(product)s AND place = posting.place)
    ) ELSE 0 END AS memories
    FROM vocabulary
    WHERE user_id = %(user_id)s AND product = %(product)s AND term = wanted OFFSET 0
) AS known
WHERE known.memories > 0;

-- name: places_by_meaning
SELECT place FROM search_memories(
    %(understood)s::vector, %(user_id)s, %(breadth)s, %(product)s,
    %(wanted)s::memory_filter, %(space_id)s);

-- name: places_by_words
-- Only a term's heaviest memories are read, so a common term costs no more as memories are added.
SELECT place
FROM unnest(%(terms)s::text[], %(rarities)s::float[]) AS wanted (stem, rarity), LATERAL (
    SELECT weight, place FROM memory_terms
    WHERE user_id = %(user_id)s AND product = %(product)s AND term = stem
      AND (%(unfiltered)s OR EXISTS (
          SELECT FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
          WHERE place = memory_terms.place OFFSET 0))
    ORDER BY weight DESC, place DESC LIMIT %(depth)s
) AS postings
GROUP BY place ORDER BY sum(rarity * weight) DESC, place DESC LIMIT %(breadth)s;

-- name: newest_places
SELECT place FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
WHERE %(since)s::timestamptz IS NULL OR created_at >= %(since)s AND created_at < %(until)s
ORDER BY coalesce(date, created_at) DESC, place DESC LIMIT %(breadth)s;

-- name: some_places
SELECT place FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
LIMIT %(most)s;

-- name: places_matching
-- OFFSET 0 keeps each subquery a lookup by index, whatever the statistics say.
SELECT place FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT place FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
    WHERE place = wanted OFFSET 0
) AS memory;

-- name: evidence
SELECT memory.*
FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT memory_id, place, extract(epoch FROM coalesce(date, created_at))::float AS time,
           source_session_id AS session_id, kind = 'note' AS is_note,
           substr(content, 1, %(opening)s) AS opening, characters <= %(opening)s AS is_whole,
           ARRAY(SELECT coalesce((own -> term)::int, 0) FROM unnest(%(terms)s::text[]) AS term)
               AS weights
    FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter),
         -- A long memory's terms are decompressed once, and not for each lookup.
         LATERAL (SELECT terms #> '{}' AS own OFFSET 0) AS whole
    WHERE place = wanted OFFSET 0
) AS memory;

-- name: content_digests
SELECT place, digest FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT place, sha256(convert_to(content, 'UTF8')) AS digest FROM memories
    WHERE user_id = %(user_id)s AND product = %(product)s AND place = wanted OFFSET 0
) AS memory;

-- name: similarities
SELECT other AS place, similarity FROM unnest(%(others)s::int[]) AS other, LATERAL (
    SELECT 1 - min(one.embedding <=> two.embedding) AS similarity
    FROM memory_vectors AS one JOIN memory_vectors AS two USING (user_id, product, space_id)
    WHERE user_id = %(user_id)s AND product = %(product)s AND space_id = %(space_id)s
      AND one.place = %(place)s AND two.place = other
) AS nearest;

-- name: nearest_passages
SELECT wanted AS place, starts_at, ends_at, 1 - (embedding <=> %(vector)s::vector) AS similarity,
       (1 - distance) * vector_norm(%(understood)s::vector) AS meaning
FROM unnest(%(places)s::int[]) AS wanted, LATERAL (
    SELECT embedding <=> %(understood)s::vector AS distance, embedding, starts_at, ends_at
    FROM memory_vectors
    WHERE user_id = %(user_id)s AND product = %(product)s AND place = wanted
      AND space_id = %(space_id)s
    ORDER BY 1 LIMIT 1
) AS best;

-- name: vectors_are_locked
SELECT FROM pg_locks
WHERE relation = 'memory_vectors'::regclass AND mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
