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

-- name: may_remove_content
-- A backup holds this lock for as long as it copies what its snapshot names.
SELECT pg_try_advisory_xact_lock_shared(hashtext('deck.backup')) AS allowed;

-- name: hold_content
SELECT pg_advisory_xact_lock(hashtext('deck.backup'));

-- name: delete_expired_blobs
DELETE FROM blobs WHERE ref = ANY(ARRAY(
    SELECT ref FROM blobs WHERE expires_at <= now() AND is_expired(blobs)
    LIMIT 1000 FOR UPDATE SKIP LOCKED))
RETURNING ref;

-- name: expired_content
SELECT ref, size_bytes, EXISTS (SELECT FROM answers WHERE answers.ref = blobs.ref) AS replay
FROM blobs WHERE expires_at <= now() AND is_expired(blobs) AND ref > %(after)s
ORDER BY ref LIMIT 10000;

-- name: set_blob_version
UPDATE blobs SET version = %(version)s WHERE ref = %(ref)s AND version IS DISTINCT FROM %(version)s;

-- name: recorded_files
SELECT file_name FROM blobs WHERE file_name = ANY(%(file_names)s);

-- name: expired_requests
SELECT count(*) FROM batch_items WHERE request IS NOT NULL AND expires_at <= now();

-- name: sweep_is_due
SELECT FROM content_store WHERE swept_at <= now() - %(every)s;

-- name: note_sweep
UPDATE content_store SET swept_at = now();

-- name: claim
INSERT INTO claims (user_id, fingerprint, run_id) VALUES (%(user_id)s, %(fingerprint)s, %(run_id)s)
ON CONFLICT (user_id, fingerprint) DO UPDATE SET run_id = excluded.run_id
WHERE claims.run_id = excluded.run_id
RETURNING run_id;

-- name: answers
SELECT fingerprint, ref, trace_id, origin
FROM answers JOIN blobs USING (ref, user_id)
WHERE user_id = %(user_id)s AND fingerprint = ANY(%(fingerprints)s::bpchar[]) AND expires_at > now();

-- name: keep_answer
INSERT INTO answers (user_id, fingerprint, ref, trace_id, origin)
VALUES (%(user_id)s, %(fingerprint)s, %(ref)s, %(trace_id)s, %(origin)s)
ON CONFLICT (user_id, fingerprint)
DO UPDATE SET ref = excluded.ref, trace_id = excluded.trace_id, origin = excluded.origin;

-- name: forget_answers
DELETE FROM answers WHERE ref = ANY(%(refs)s) AND user_id = %(user_id)s;

-- name: store_mark
SELECT mark FROM content_store;

-- name: add_store_mark
INSERT INTO content_store (mark) VALUES (%(mark)s);
