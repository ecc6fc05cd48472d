-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: begin_hourly_round
-- A minute's slack, since the rounds that ask are five minutes apart.
INSERT INTO hourly_round (began_at) VALUES (now())
ON CONFLICT (only_row) DO UPDATE SET began_at = now()
WHERE hourly_round.began_at < now() - interval '59 minutes'
RETURNING began_at;

-- name: lapse_reviews
UPDATE audits SET awaits_review = NULL
WHERE awaits_review IS NOT NULL AND light_ts < now() - interval '7 days';

-- name: unreviewed
-- In alphabetical order, the reasons run from the most urgent to the least.
SELECT position, run_id FROM audits WHERE awaits_review = ANY(%(reasons)s)
ORDER BY awaits_review, position DESC LIMIT %(limit)s;

-- name: reviews_so_far
SELECT count(*) FILTER (WHERE created_at > now() - interval '59 minutes') AS this_hour,
       coalesce(sum(usd), 0)::float AS usd
FROM reviews WHERE created_at > now() - interval '1 day';

-- name: claim_review
WITH claimed AS (
    UPDATE audits SET awaits_review = NULL
    WHERE position = %(position)s AND awaits_review IS NOT NULL RETURNING position
)
INSERT INTO reviews (trace_id, usd) SELECT %(review_id)s, %(usd)s FROM claimed RETURNING trace_id;

-- name: settle_review
UPDATE reviews SET usd = coalesce(
    (SELECT cost_units FROM requests
     WHERE (trace_id, user_id, unknown_costs) = (%(review_id)s, %(owner)s, 0) LIMIT 1),
    usd)
WHERE trace_id = %(review_id)s;

-- name: record_review
UPDATE audits SET deep_ts = now(), status = CASE WHEN %(flagged)s THEN 'FLAGGED' ELSE status END
WHERE position = %(position)s;

-- name: review_again
-- It goes to the back of the queue, so a request that the model always fails on blocks no other.
UPDATE audits SET awaits_review = 'unanswered' WHERE position = %(position)s;
