-- name: claim
-- Every DECK claims in the same order, which prevents deadlocks.
INSERT INTO claims (user_id, fingerprint, run_id)
SELECT DISTINCT ON (fingerprint) %(user_id)s, fingerprint, run_id
FROM unnest(%(fingerprints)s::text[], %(run_ids)s::uuid[]) AS wanted (fingerprint, run_id)
ORDER BY fingerprint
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
