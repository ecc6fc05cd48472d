-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: audio_hashes
SELECT DISTINCT input_hash FROM whole_steps
WHERE user_id = %(user_id)s AND module_name = 'ASR_ENGINE' AND step_type = 'COMPLETE'
  AND output_hash = ANY(%(transcript)s::bpchar[]) AND input_hash IS NOT NULL;

-- name: forget_file
-- Every request that read the file, failed ones included, and every request that read one's result
-- or a result made from that, with whatever each stored.
WITH RECURSIVE run AS (
    SELECT run_id, trace_id, module_name, timestamp_started, input_hash, human_readable,
           batch_id, batch_item_index
    FROM steps
    WHERE user_id = %(user_id)s AND step_type = 'INIT' AND input_hash = ANY(%(file)s::bpchar[])
    UNION
    SELECT reader.run_id, reader.trace_id, reader.module_name, reader.timestamp_started,
           reader.input_hash, reader.human_readable, reader.batch_id, reader.batch_item_index
    FROM run JOIN steps AS stored USING (run_id, trace_id)
    JOIN steps AS reader ON (reader.input_ref, reader.user_id) = (stored.output_ref, stored.user_id)
    WHERE reader.step_type = 'INIT' AND reader.input_ref NOT LIKE '%%/original/%%'
), step AS (
    SELECT run.*, output_hash, output_ref, timestamp_created
    FROM run JOIN steps USING (run_id, trace_id)
), pieces AS (
    -- A caller may use one trace for other requests too.
    SELECT trace_id::text, min(timestamp_started) - interval '1 second' AS since,
           max(timestamp_created) + interval '1 second' AS until
    FROM step GROUP BY run_id, trace_id
), named_or_hashed_plainly AS (
    INSERT INTO runs_to_erase SELECT run_id FROM run WHERE trace_id IN (
        SELECT trace_id FROM run WHERE human_readable IS NOT NULL OR input_hash ~ '^[0-9a-f]+$')
    ON CONFLICT DO NOTHING
), items AS (
    UPDATE batch_items SET request = NULL, name = NULL
    WHERE user_id = %(user_id)s AND status <> 'PENDING'
      AND (batch_id, item_index) IN (SELECT batch_id, batch_item_index FROM run)
), not_remembered_again AS (
    DELETE FROM chores
    WHERE user_id = %(user_id)s AND kind = 'remember'
      AND (batch_id, item_index) IN (SELECT batch_id, batch_item_index FROM run)
)
-- No change of policy brings back a file whose date is before it was made.
UPDATE blobs SET expires_at = 'epoch'
WHERE user_id = %(user_id)s AND (
    sha256 = ANY(%(file)s::bpchar[] || %(transcript)s::bpchar[])
    OR sha256 IN (SELECT output_hash FROM step WHERE module_name = 'ASR_ENGINE')
    -- By reference, since an unrelated request may have the same short result.
    OR ref IN (SELECT output_ref FROM step)
    OR EXISTS (
        SELECT FROM pieces
        WHERE position('/intermediate/' || trace_id IN ref) > 0
          AND created_at BETWEEN since AND until));

-- name: forget_plain_hash
-- Version 0.1.0's call to embed a memory, where the memory was the call's only input.
INSERT INTO runs_to_erase
SELECT run_id FROM steps
WHERE step_type = 'INIT' AND idempotency_key = %(sha256)s::bpchar AND input_hash = idempotency_key
  AND idempotency_key ~ '^[0-9a-f]+$' AND user_id = %(user_id)s AND module_name = 'EMBEDDINGS' AND input_ref IS NULL
ON CONFLICT DO NOTHING;

-- name: allow_erasing
SELECT set_config('deck.erasing', %(setting)s, true);

-- name: forget_words_of_events
-- The events that a session's memory covers: those up to its time, and after the memory before it.
WITH blanked AS (
    UPDATE events SET space_id = NULL, embedding = NULL, payload = '{"forgotten": true}' || (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(payload)
        WHERE key = ANY(%(kept_keys)s))
    WHERE session_id = %(session_id)s AND user_id = %(user_id)s AND created_at <= %(until)s
      AND payload - %(kept_keys)s::text[] <> '{}' AND created_at > ALL (
          SELECT created_at FROM memories
          WHERE user_id = %(user_id)s AND product = %(product)s AND created_at < %(until)s
            AND source_session_id = %(session_id)s AND source ->> 'kind' = 'session')
    RETURNING event_id
)
-- Without its chore, a vector that is being made from the old words is not saved.
DELETE FROM chores
WHERE user_id = %(user_id)s AND kind IN ('embed', 'reembed') AND event_id IN (TABLE blanked);
