-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: lock_shelf
INSERT INTO shelves (user_id, product) VALUES (%(user_id)s, %(product)s)
ON CONFLICT (user_id, product) DO UPDATE SET product = excluded.product
RETURNING last_place;

-- name: put_memory
INSERT INTO memories (
    memory_id, user_id, product, place, source_session_id,
    memory_type, sensitivity, mode, created_at, updated_at, passages, content, characters,
    extracted, given, source, kind, version, status, error, title, date, tags, speakers, facets,
    summary, tasks, invoices, warnings, corrected, marks, file, file_hash, file_ref, details_ref,
    terms)
VALUES (
    %(memory_id)s, %(user_id)s, %(product)s, %(place)s, %(source_session_id)s,
    %(memory_type)s, %(sensitivity)s, %(mode)s, %(created_at)s, %(updated_at)s, %(passages)s,
    %(content)s, %(characters)s, %(extracted)s, %(given)s, %(source)s, %(kind)s, %(version)s,
    %(status)s, %(error)s, %(title)s, %(date)s, %(tags)s, %(speakers)s, %(facets)s, %(summary)s,
    %(tasks)s, %(invoices)s, %(warnings)s, %(corrected)s, %(marks)b, %(file)s, %(file_hash)s,
    %(file_ref)s, %(details_ref)s, %(terms)s)
ON CONFLICT (memory_id, user_id) DO UPDATE SET (
    memory_type, sensitivity, mode, created_at, updated_at, passages, content, characters,
    extracted, given, source, kind, version, status, error, title, date, tags, speakers, facets,
    summary, tasks, invoices, warnings, corrected, marks, file, file_hash, file_ref, details_ref,
    terms
) = (
    SELECT memory_type, sensitivity, mode, created_at, updated_at, passages, content, characters,
        extracted, given, source, kind, version, status, error, title, date, tags, speakers, facets,
        summary, tasks, invoices, warnings, corrected, marks, file, file_hash, file_ref,
        details_ref, terms
    FROM (SELECT excluded.*) AS new
), progress = NULL;

-- name: memory
SELECT * FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: lock_memory
SELECT * FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s FOR UPDATE;

-- name: hold_memory
SELECT FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s FOR NO KEY UPDATE;

-- name: memory_of_file
SELECT memory_id FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s AND file_hash = ANY(%(hashes)s)
ORDER BY place LIMIT 1;

-- name: delete_memory
DELETE FROM memories WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: describe_memory
-- An edit deletes the chore, so a description of the old text is not saved.
UPDATE memories SET extracted = %(extracted)s
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s
  AND EXISTS (SELECT FROM chores WHERE chore_id = %(chore_id)s);

-- name: set_memory_status
-- One that is ready stays so while its pictures wait to be read.
UPDATE memories SET status = %(status)s, progress = %(progress)s, error = %(error)s
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s AND status <> 'ready';

-- name: embedded_passages
SELECT DISTINCT starts_at, ends_at FROM memory_vectors
WHERE user_id = %(user_id)s AND product = %(product)s AND place = %(place)s;

-- name: move_vectors
-- Those of `changed` that have no new start are dropped. The sort makes every deletion come before
-- the first insertion, which may take a deleted row's key.
WITH taken AS (
    DELETE FROM memory_vectors
    WHERE user_id = %(user_id)s AND product = %(product)s AND place = %(place)s
      AND starts_at = ANY(%(changed)s::int[])
    RETURNING *
)
INSERT INTO memory_vectors (user_id, product, place, space_id, starts_at, ends_at, embedding)
SELECT user_id, product, place, space_id, new_start, new_start + ends_at - starts_at, embedding
FROM taken JOIN unnest(%(changed)s::int[], %(new_starts)s::int[]) AS moves (starts_at, new_start)
    USING (starts_at)
WHERE new_start IS NOT NULL ORDER BY new_start + ends_at
ON CONFLICT DO NOTHING;

-- name: sensitive_memories
SELECT count(*) FROM memories
WHERE user_id = %(user_id)s AND product = %(product)s AND sensitivity = 'HIGH';

-- name: count_memories
SELECT CASE WHEN %(unfiltered)s
    THEN (SELECT memories FROM shelves WHERE user_id = %(user_id)s AND product = %(product)s)
    ELSE (SELECT count(*) FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter))
END AS count;

-- name: memories
-- The page is chosen first, so that only its texts are read.
SELECT memory_id, user_id, place, memory_type, product, sensitivity, mode, source, extracted, given,
       source_session_id, created_at, updated_at, kind, version, status, progress, error, title,
       date, tags, speakers, characters, summary, tasks, invoices, warnings, corrected, file,
       file_hash, file_ref, details_ref,
       substr(content, 1, coalesce(%(excerpt)s::int, characters)) AS content
FROM unnest(ARRAY(
    SELECT place FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
    ORDER BY CASE WHEN %(by_date)s
                 THEN coalesce(date, (created_at AT TIME ZONE %(utc_offset)s::interval)::date) END DESC,
             created_at DESC, place DESC
    LIMIT %(limit)s OFFSET %(offset)s
)) WITH ORDINALITY AS page (at, rank), LATERAL (
    SELECT * FROM memories WHERE (user_id, product, place) = (%(user_id)s, %(product)s, at) OFFSET 0
) AS memory
ORDER BY rank;

-- name: memories_at
SELECT memory_id, user_id, place, memory_type, product, sensitivity, mode, source, extracted, given,
       source_session_id, created_at, updated_at, kind, version, status, progress, error, title,
       date, tags, speakers, characters, summary, tasks, invoices, warnings, corrected, file,
       file_hash, file_ref, details_ref, content, marks
FROM unnest(%(places)s::int[]) WITH ORDINALITY AS wanted (at, rank), LATERAL (
    SELECT * FROM memories_matching(%(user_id)s, %(product)s, %(wanted)s::memory_filter)
    WHERE place = at OFFSET 0
) AS memory
ORDER BY rank;

-- name: keep_blobs
UPDATE blobs SET is_kept = true, handling = strictest(ARRAY[handling, %(handling)s]),
    -- An upload is the memory's alone, and so ends when that releases it.
    expires_at = CASE WHEN is_unused THEN 'epoch' ELSE expires_at END, is_unused = false
WHERE ref = ANY(%(refs)s) AND user_id = %(user_id)s;

-- name: release_blobs
-- Two memories from version 0.1.0 may share one.
UPDATE blobs SET is_kept = false
WHERE ref = ANY(%(refs)s) AND user_id = %(user_id)s
  AND NOT EXISTS (SELECT FROM memories WHERE file_ref = blobs.ref)
  AND NOT EXISTS (SELECT FROM memories WHERE details_ref = blobs.ref);
