-- name: add_sign_in
WITH lapsed AS (
    DELETE FROM sign_ins
    WHERE digest IN (SELECT digest FROM sign_ins WHERE expires_at <= now() FOR UPDATE SKIP LOCKED)
)
INSERT INTO sign_ins (digest, user_id, is_link, token, expires_at)
VALUES (%(digest)s, %(user_id)s, %(is_link)s, %(token)s, now() + %(lifetime)s);

-- name: signed_in
SELECT token FROM sign_ins WHERE digest = %(digest)s AND NOT is_link AND expires_at > now();

-- name: use_link
DELETE FROM sign_ins WHERE digest = %(digest)s AND is_link AND expires_at > now() RETURNING token;

-- name: sign_out
DELETE FROM sign_ins WHERE digest = %(digest)s;
