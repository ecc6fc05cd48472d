-- plan: afresh, since a plan cached while the tables were small would scan them whole.

-- name: adopt_master_key
INSERT INTO master_key SELECT %(key_id)s WHERE NOT EXISTS (SELECT FROM master_key);

-- name: hold_master_key
SELECT key_id FROM master_key FOR SHARE;

-- name: set_master_key
UPDATE master_key SET key_id = %(key_id)s;

-- name: add_data_key
INSERT INTO data_keys (key_id, user_id, name, wrapped_key)
VALUES (%(key_id)s, %(user_id)s, %(name)s, %(wrapped_key)s)
ON CONFLICT DO NOTHING RETURNING key_id;

-- name: replay_keys
SELECT fingerprint FROM answers WHERE user_id = %(user_id)s;

-- name: replace_replay_keys
UPDATE answers SET fingerprint = changed.new
FROM unnest(%(old)s::bpchar[], %(new)s::bpchar[]) AS changed (old, new)
WHERE user_id = %(user_id)s AND fingerprint = changed.old;

-- name: current_data_key
SELECT key_id, user_id, wrapped_key, name FROM data_keys WHERE user_id = %(user_id)s AND name = %(name)s AND retired_at IS NULL;

-- name: data_key
SELECT key_id, user_id, wrapped_key, name FROM data_keys WHERE user_id = %(user_id)s AND key_id = %(key_id)s;

-- name: data_keys_in_use
SELECT user_id, email, data_keys.name, key_id, data_keys.created_at, retired_at,
       (SELECT count(*) FROM blobs WHERE blobs.key_id = data_keys.key_id) AS files
FROM data_keys JOIN users USING (user_id) WHERE data_keys.name <> ''
ORDER BY users.created_at, data_keys.name, data_keys.created_at;

-- name: lock_data_keys
SELECT key_id, user_id, wrapped_key, name FROM data_keys ORDER BY key_id FOR UPDATE;

-- name: rewrap_data_keys
UPDATE data_keys SET wrapped_key = new.wrapped_key
FROM unnest(%(key_ids)s::uuid[], %(wrapped_keys)b::bytea[]) AS new (key_id, wrapped_key)
WHERE data_keys.key_id = new.key_id;

-- name: retire_data_keys
UPDATE data_keys SET retired_at = now() WHERE retired_at IS NULL AND name <> '' RETURNING key_id;

-- name: retired_keys_in_use
SELECT key_id, user_id, wrapped_key, name FROM data_keys
WHERE retired_at IS NOT NULL AND EXISTS (SELECT FROM blobs WHERE key_id = data_keys.key_id);

-- name: blobs_under_key
SELECT ref, wrapped_key FROM blobs WHERE key_id = %(key_id)s AND ref <> ALL(%(damaged)s)
LIMIT 500 FOR NO KEY UPDATE SKIP LOCKED;

-- name: rewrap_blobs
UPDATE blobs SET key_id = %(key_id)s, wrapped_key = new.wrapped_key
FROM unnest(%(refs)s::text[], %(wrapped_keys)b::bytea[]) AS new (ref, wrapped_key)
WHERE blobs.ref = new.ref;

-- name: delete_unused_keys
-- The day allows for work that took a key just before it retired. A queued request has its key's
-- id in its header.
DELETE FROM data_keys
WHERE retired_at < now() - interval '1 day'
  AND NOT EXISTS (SELECT FROM blobs WHERE key_id = data_keys.key_id)
  AND NOT EXISTS (
      SELECT FROM batch_items
      WHERE user_id = data_keys.user_id AND request IS NOT NULL
        AND substring(request FROM 6 FOR 16) = uuid_send(data_keys.key_id));
