-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: add_artifact
INSERT INTO artifacts (
    artifact_id, user_id, product, session_id, artifact_type, title, content, created_at)
VALUES (
    %(artifact_id)s, %(user_id)s, %(product)s, %(session_id)s, %(artifact_type)s, %(title)s,
    %(content)s, %(created_at)s);

-- name: artifacts
SELECT artifact_id, session_id, artifact_type, title, created_at FROM artifacts
WHERE user_id = %(user_id)s AND product = %(product)s
ORDER BY created_at DESC, artifact_id LIMIT %(limit)s OFFSET %(offset)s;

-- name: artifact
SELECT * FROM artifacts WHERE artifact_id = %(artifact_id)s AND user_id = %(user_id)s;

-- name: delete_artifact
DELETE FROM artifacts WHERE artifact_id = %(artifact_id)s AND user_id = %(user_id)s;
