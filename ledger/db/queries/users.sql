-- name: owner
SELECT user_id, email, is_owner, is_service FROM users WHERE is_owner;

-- name: add_user
INSERT INTO users (user_id, email, is_owner, is_service)
VALUES (%(user_id)s, %(email)s, %(is_owner)s, %(is_service)s)
ON CONFLICT DO NOTHING
RETURNING user_id;

-- name: profile
SELECT user_id, email, name, profile, created_at, updated_at FROM users WHERE user_id = %(user_id)s;

-- name: describe_user
UPDATE users
SET name = coalesce(%(name)s, name), profile = jsonb_strip_nulls(profile || %(profile)s),
    updated_at = now()
WHERE user_id = %(user_id)s;

-- name: users
SELECT user_id, email, is_owner, is_service FROM users WHERE NOT is_stand_in ORDER BY created_at;

-- name: user_by_id
SELECT user_id, email, is_owner, is_service FROM users
WHERE user_id = %(user_id)s AND NOT is_stand_in;

-- name: user_by_token
SELECT * FROM deck.user_of_token(%(role)s, %(digest)s);

-- name: replace_token
WITH revoked AS (DELETE FROM tokens WHERE user_id = %(user_id)s)
INSERT INTO tokens (digest, user_id) VALUES (%(digest)s, %(user_id)s);

-- name: revoke_tokens
DELETE FROM tokens WHERE user_id = %(user_id)s;

-- name: user_by_email
SELECT user_id, email, is_owner, is_service FROM users WHERE email = %(email)s;

-- name: user_by_name
SELECT user_id, email, is_owner, is_service FROM users
WHERE NOT is_stand_in
  AND (lower(%(name)s) IN (email, user_id::text) OR (%(name)s = 'owner' AND is_owner));
