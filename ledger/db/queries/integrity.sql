-- plan: afresh, since `only_damaged` decides which index serves.

-- name: stored_files
-- With the wrapped keys that open each. A null limit gives them all.
SELECT ref, file_name, user_id, sha256, size_bytes, key_id, wrapped_key, version, damage,
       (SELECT wrapped_key FROM data_keys WHERE key_id = blobs.key_id) AS data_key,
       (SELECT wrapped_key FROM data_keys
        WHERE user_id = blobs.user_id AND name = '' AND retired_at IS NULL) AS hash_key
FROM blobs
WHERE (%(before)s::text IS NULL OR file_name < %(before)s)
  AND (NOT %(only_damaged)s OR damage IS NOT NULL)
  AND (expires_at > now() OR NOT is_expired(blobs))
ORDER BY file_name DESC LIMIT %(limit)s;

-- name: note_damage
UPDATE blobs SET damage = %(damage)s WHERE ref = %(ref)s;

-- name: damaged_files
SELECT ref, damage, count(*) OVER () AS total FROM blobs
WHERE damage IS NOT NULL AND NOT is_expired(blobs)
ORDER BY file_name DESC LIMIT %(limit)s;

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
