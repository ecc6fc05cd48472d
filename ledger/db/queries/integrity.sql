-- plan: afresh, since `refs` decides which index serves.

-- name: stored_files
-- With the wrapped keys that open each. A null `refs` or `limit` gives them all. A backup may run
-- this before migration 0009 has added the column `damage`, so that is read through to_jsonb.
SELECT ref, file_name, user_id, sha256, size_bytes, key_id, wrapped_key, version,
       to_jsonb(blobs) ->> 'damage' AS damage,
       (SELECT wrapped_key FROM data_keys WHERE key_id = blobs.key_id) AS data_key,
       (SELECT wrapped_key FROM data_keys
        WHERE user_id = blobs.user_id AND name = '' AND retired_at IS NULL) AS hash_key
FROM blobs
WHERE (%(before)s::text IS NULL OR file_name < %(before)s)
  AND (%(refs)s::text[] IS NULL OR ref = ANY(%(refs)s))
  AND (expires_at > now() OR NOT is_expired(blobs))
ORDER BY file_name DESC LIMIT %(limit)s;

-- name: note_damage
UPDATE blobs SET damage = %(damage)s WHERE ref = %(ref)s;

-- name: damaged_files
SELECT ref, version, damage, size_bytes, count(*) OVER () AS total FROM blobs
WHERE damage IS NOT NULL AND NOT is_expired(blobs)
ORDER BY file_name DESC LIMIT %(limit)s;

-- name: give_up_file
-- A date from before it was stored, as forgotten content has, so that no longer retention revives it.
WITH memory AS (UPDATE memories SET details_ref = NULL WHERE details_ref = %(ref)s)
UPDATE blobs SET expires_at = 'epoch', is_unused = false, is_kept = false WHERE ref = %(ref)s;

-- name: file_check_due
SELECT checked_down_to FROM content_store
WHERE checked_at IS NULL OR checked_at <= now() - %(every)s;

-- name: note_file_check
UPDATE content_store SET checked_down_to = %(down_to)s,
    checked_at = CASE WHEN %(down_to)s::text IS NULL THEN now() ELSE checked_at END;

-- name: last_file_check
SELECT checked_at FROM content_store;

-- name: expired_files
SELECT count(*) FROM blobs WHERE expires_at <= now() AND is_expired(blobs);
