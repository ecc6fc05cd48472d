-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: some_emails
SELECT email FROM users WHERE email IS NOT NULL ORDER BY email LIMIT %(limit)s;

-- name: products_of
SELECT product FROM state WHERE user_id = %(user_id)s
UNION SELECT product FROM shelves WHERE user_id = %(user_id)s
ORDER BY 1;
