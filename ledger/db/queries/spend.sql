-- name: lock_spend
SELECT pg_advisory_xact_lock(hashtext('deck.spend'));

-- name: spent
WITH clock AS (SELECT (now() AT TIME ZONE 'UTC')::date AS today)
SELECT today,
       coalesce(sum(usd) FILTER (WHERE day = today), 0) AS total_daily,
       coalesce(sum(usd), 0) AS total_monthly,
       coalesce(sum(usd) FILTER (WHERE day = today AND user_id = %(user_id)s), 0) AS user_daily,
       coalesce(sum(usd) FILTER (WHERE user_id = %(user_id)s), 0) AS user_monthly
FROM clock LEFT JOIN spend ON day >= date_trunc('month', today)
GROUP BY today;

-- name: add_spend
INSERT INTO spend (day, user_id, usd) VALUES (%(day)s, %(user_id)s, %(usd)s)
ON CONFLICT (day, user_id) DO UPDATE SET usd = spend.usd + excluded.usd;

-- name: note_refusal
INSERT INTO spend (day, user_id, usd, refused_usd) VALUES (%(day)s, %(user_id)s, 0, %(usd)s)
ON CONFLICT (day, user_id) DO UPDATE SET refused_usd = excluded.refused_usd;

-- name: spend_by_user
WITH clock AS (SELECT (now() AT TIME ZONE 'UTC')::date AS today)
SELECT user_id, email, is_owner, sum(usd) AS monthly,
       coalesce(sum(usd) FILTER (WHERE day = today), 0) AS daily,
       coalesce(sum(refused_usd) FILTER (WHERE day = today), 0) AS refused_usd
FROM clock JOIN spend ON day >= date_trunc('month', today) JOIN users USING (user_id)
GROUP BY 1, 2, 3;
