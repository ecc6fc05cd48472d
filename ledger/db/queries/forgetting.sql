-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: add_purge
INSERT INTO purges (tables) VALUES (%(tables)s);

-- name: purges
SELECT * FROM purges;

-- name: end_purges
DELETE FROM purges WHERE purge_id = ANY(%(purge_ids)s);

-- name: audio_hashes
SELECT DISTINCT input_hash FROM steps
WHERE user_id = %(user_id)s AND module_name = 'ASR_ENGINE' AND step_type = 'COMPLETE'
  AND output_hash = ANY(%(transcript)s::bpchar[]) AND input_hash IS NOT NULL;

-- name: forget_recording
-- Every transcription of that audio, failed ones included, with whatever each stored.
WITH run AS (
    SELECT run_id, trace_id, timestamp_started, input_hash FROM steps
    WHERE user_id = %(user_id)s AND module_name = 'ASR_ENGINE' AND step_type = 'INIT'
      AND input_hash = ANY(%(audio)s::bpchar[])
), step AS (
    SELECT run.*, output_hash, timestamp_created FROM run JOIN steps USING (run_id, trace_id)
), pieces AS (
    -- A caller may use one trace for other requests too.
    SELECT trace_id::text, min(timestamp_started) - interval '1 second' AS since,
           max(timestamp_created) + interval '1 second' AS until
    FROM step GROUP BY run_id, trace_id
), hashed_plainly AS (
    INSERT INTO runs_to_erase SELECT run_id FROM run WHERE input_hash ~ '^[0-9a-f]+$'
    ON CONFLICT DO NOTHING
), retries AS (
    UPDATE batch_items SET request = NULL
    WHERE user_id = %(user_id)s AND request IS NOT NULL AND status <> 'PENDING'
      AND module_name = 'ASR_ENGINE' AND trace_id IN (SELECT trace_id FROM run)
)
-- No change of policy brings back a file whose date is before it was made.
UPDATE blobs SET expires_at = 'epoch'
WHERE user_id = %(user_id)s AND (
    sha256 = ANY(%(audio)s::bpchar[] || %(transcript)s::bpchar[])
    OR sha256 IN (SELECT output_hash FROM step)
    OR EXISTS (
        SELECT FROM pieces
        WHERE position('/intermediate/' || trace_id IN ref) > 0
          AND created_at BETWEEN since AND until));

-- name: traces_to_erase
-- One user's, once all their requests have been audited and sealed.
SELECT user_id, array_agg(DISTINCT trace_id) AS trace_ids
FROM runs_to_erase JOIN steps AS queued USING (run_id)
WHERE step_type = 'INIT' AND NOT EXISTS (
    SELECT FROM steps JOIN audits USING (run_id, user_id)
    WHERE (steps.trace_id, user_id) = (queued.trace_id, queued.user_id)
      AND (light_ts IS NULL OR awaits_seal))
  -- What an erased user left has been through this already.
  AND input_hash IS NOT NULL
GROUP BY user_id LIMIT 1;

-- name: erase_traces
SELECT erase_traces(%(user_id)s, %(trace_ids)s, %(stand_in)s, %(impersonal)s);
