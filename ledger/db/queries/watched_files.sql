-- plan: afresh, since this table may grow a thousandfold within one pass.

-- name: last_watched_at_path
SELECT path_hash, content_hash, size_bytes, modified_ns::text, memory_id, made_memory, to_compare
FROM watched_files WHERE user_id = %(user_id)s AND path_hash = %(path_hash)s
ORDER BY taken_at DESC LIMIT 1;

-- name: watched_with_content
SELECT path_hash, content_hash, size_bytes, modified_ns::text, memory_id, made_memory, to_compare
FROM watched_files WHERE user_id = %(user_id)s AND content_hash = %(content_hash)s LIMIT 2;

-- name: add_watched
INSERT INTO watched_files (
    user_id, path_hash, content_hash, size_bytes, modified_ns, memory_id, made_memory, to_compare)
VALUES (
    %(user_id)s, %(path_hash)s, %(content_hash)s, %(size_bytes)s, %(modified_ns)s, %(memory_id)s,
    %(made_memory)s, %(to_compare)s)
ON CONFLICT (user_id, path_hash, content_hash)
DO UPDATE SET modified_ns = excluded.modified_ns, taken_at = now(),
    to_compare = watched_files.to_compare OR excluded.to_compare;

-- name: watched_to_compare
SELECT path_hash, content_hash, size_bytes, modified_ns::text, memory_id, made_memory, to_compare
FROM watched_files WHERE user_id = %(user_id)s AND to_compare ORDER BY taken_at;

-- name: watched_before
SELECT path_hash, content_hash, size_bytes, modified_ns::text, memory_id, made_memory, to_compare
FROM watched_files WHERE user_id = %(user_id)s AND path_hash = %(path_hash)s AND taken_at < (
    SELECT taken_at FROM watched_files
    WHERE user_id = %(user_id)s AND path_hash = %(path_hash)s AND content_hash = %(content_hash)s)
ORDER BY taken_at DESC LIMIT 1;

-- name: compared_watched
UPDATE watched_files SET to_compare = false
WHERE user_id = %(user_id)s AND path_hash = %(path_hash)s AND content_hash = %(content_hash)s;

-- name: drop_watched
DELETE FROM watched_files WHERE user_id = %(user_id)s AND content_hash = %(content_hash)s;
