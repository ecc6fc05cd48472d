-- name: add_blobs
SELECT add_blobs(%(user_id)s, %(blobs)s);

-- name: name_blob
INSERT INTO blob_names (user_id, name, ref) VALUES (%(user_id)s, %(name)s, %(ref)s)
ON CONFLICT (user_id, name) DO UPDATE SET ref = excluded.ref;

-- name: blob
SELECT ref, sha256, size_bytes, handling, key_id, wrapped_key, version, is_unused,
       is_expired(blobs) AS expired
FROM blobs WHERE ref = (SELECT real_ref(%(user_id)s, %(ref)s)) AND user_id = %(user_id)s;

-- name: restrict_blob
-- An upload takes the retention of the first request that uses it. After that it only shortens.
UPDATE blobs
SET expires_at = CASE WHEN is_unused THEN %(expires_at)s ELSE least(expires_at, %(expires_at)s) END,
    handling = strictest(ARRAY[handling, %(handling)s]), is_unused = false
WHERE ref = %(ref)s AND user_id = %(user_id)s;

-- name: discard_blob
UPDATE blobs SET expires_at = 'epoch', is_unused = false WHERE ref = %(ref)s AND user_id = %(user_id)s;

-- name: may_remove_content
-- A backup holds this lock for as long as it copies what its snapshot names.
SELECT pg_try_advisory_xact_lock_shared(hashtext('deck.backup')) AS allowed;

-- name: delete_expired_blobs
DELETE FROM blobs WHERE ref = ANY(ARRAY(
    SELECT ref FROM blobs WHERE expires_at <= now() AND NOT is_kept AND is_expired(blobs)
    LIMIT 1000 FOR UPDATE SKIP LOCKED))
RETURNING ref, version;

-- name: store_mark
SELECT mark FROM content_store;

-- name: add_store_mark
INSERT INTO content_store (mark) VALUES (%(mark)s);
