-- Damage to stored files, and forgetting that reaches the database's files.

ALTER TABLE blobs ADD damage text CHECK (damage IN ('missing', 'damaged'));
CREATE INDEX damaged_blobs ON blobs (file_name) WHERE damage IS NOT NULL;

-- When a check of every file last ended, and how far the present one has come.
ALTER TABLE content_store ADD checked_at timestamptz, ADD checked_down_to text;

-- Tables whose files still hold something that was forgotten. Added in the deletion's transaction.
CREATE TABLE purges (
    purge_id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tables        text[] NOT NULL
);

CREATE INDEX transcriptions ON steps (user_id)
    WHERE module_name = 'ASR_ENGINE' AND step_type IN ('INIT', 'COMPLETE');

-- Version 0.1.0 logged plain hashes. A sealed request can lose them only as an erased user's does.
CREATE TABLE runs_to_erase (run_id uuid PRIMARY KEY);

-- Whole traces, so that none is left with a gap.
CREATE FUNCTION erase_traces(of_user uuid, erased uuid[], heir uuid, impersonal text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    its_runs uuid[];
BEGIN
    PERFORM set_config('deck.erasing', 'on', true);
    INSERT INTO users (user_id, is_stand_in) VALUES (heir, true);
    INSERT INTO traces (trace_id, user_id, step_count, created_at)
    SELECT trace_id, heir, step_count, created_at FROM traces
    WHERE user_id = of_user AND trace_id = ANY(erased) FOR UPDATE;
    -- A batch's item may still name the trace.
    UPDATE traces SET step_count = 0 WHERE user_id = of_user AND trace_id = ANY(erased);
    its_runs := ARRAY(SELECT DISTINCT run_id FROM steps WHERE user_id = of_user AND trace_id = ANY(erased));
    EXECUTE format(
        'UPDATE steps SET user_id = $2, %s,'
        ' module_name = CASE WHEN module_version IS NULL THEN ''UNKNOWN'' ELSE module_name END'
        ' WHERE run_id = ANY($1)',
        (SELECT string_agg(format('%I = DEFAULT', attname), ', ') FROM pg_attribute
         WHERE attrelid = 'steps'::regclass AND attnum > 0 AND NOT attisdropped
           AND attname <> 'user_id' AND attname <> ALL(impersonal))) USING its_runs, heir;
    UPDATE audits SET user_id = heir, awaits_review = NULL WHERE run_id = ANY(its_runs);
    UPDATE seals SET user_id = heir, salt = NULL WHERE run_id = ANY(its_runs);
    DELETE FROM endings
    WHERE user_id = of_user AND step_id IN (SELECT step_id FROM steps WHERE run_id = ANY(its_runs));
    DELETE FROM runs_to_erase WHERE run_id = ANY(its_runs);
    INSERT INTO purges (tables) VALUES ('{steps, seals}');
    PERFORM set_config('deck.erasing', 'off', true);
END $$;

-- What version 0.1.0 left of memories and queries: their hashes, in Sherpa's calls to models, and
-- the text of those that it forgot, in the files.
SELECT set_config('deck.user_id', 'all', true), set_config('deck.erasing', 'on', true);

INSERT INTO runs_to_erase
SELECT run_id FROM steps AS init
WHERE step_type = 'INIT' AND input_type = 'structured' AND human_readable IS NULL
  AND detail -> 'storage' = '{"input_location": "client_side", "output_location": "client_side"}'
  AND (module_name = 'EMBEDDINGS' AND profile = 'LITE'
       OR module_name = 'CHAT' AND detail #> '{envelope, ttl_ms}' = '60000');

WITH unsealed AS (
    DELETE FROM runs_to_erase
    WHERE NOT EXISTS (SELECT FROM seals WHERE run_id = runs_to_erase.run_id) RETURNING run_id
), blanked AS (
    UPDATE steps SET idempotency_key = NULL, input_hash = NULL, output_hash = NULL,
        detail = detail #- '{envelope, idempotency_key}' #- '{payload, content_hash}'
    WHERE run_id IN (SELECT run_id FROM unsealed) RETURNING true
)
INSERT INTO purges (tables) SELECT '{steps}' WHERE EXISTS (SELECT FROM blanked);

INSERT INTO purges (tables)
SELECT '{memories, memory_terms, vocabulary, memory_vectors, sessions}'
WHERE EXISTS (SELECT FROM shelves);

SELECT set_config('deck.erasing', 'off', true);
