-- plan: afresh, since these tables may grow a thousandfold within one batch.

-- name: keep_warnings
UPDATE blobs SET warnings = %(warnings)s WHERE ref = %(ref)s AND user_id = %(user_id)s;

-- name: about_content
SELECT expires_at, warnings FROM blobs WHERE ref = %(ref)s AND user_id = %(user_id)s;
