-- Damage to stored files, and forgetting that reaches the database's files.

ALTER TABLE blobs ADD damage text CHECK (damage IN ('missing', 'damaged'));
CREATE INDEX damaged_blobs ON blobs (file_name) WHERE damage IS NOT NULL;

-- When a check of every file last ended, and how far the present one has come.
ALTER TABLE content_store ADD checked_at timestamptz, ADD checked_down_to text;

-- Tables whose files still hold something that was forgotten. Added in the deletion's transaction.
CREATE TABLE purges (
    purge_id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    table_name    text NOT NULL,
    due_at        timestamptz NOT NULL
);

-- A rewrite locks its table, so one that would be slow waits, and serves every deletion meanwhile.
-- Vectors always wait: they hold no text, and their index is slow to build at any size.
CREATE FUNCTION queue_purge(tables text[]) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    INSERT INTO purges (table_name, due_at)
    SELECT name, now() + CASE
        WHEN name = 'memory_vectors' THEN interval '24 hours'
        WHEN pg_total_relation_size(name::regclass) < 32 * 2 ^ 20 THEN interval '0'
        WHEN name IN ('steps', 'seals', 'blobs', 'batch_items') THEN interval '24 hours'
        ELSE interval '1 hour' END
    FROM unnest(tables) AS name
$$;

CREATE INDEX transcriptions ON steps (user_id)
    WHERE module_name = 'ASR_ENGINE' AND step_type IN ('INIT', 'COMPLETE');
CREATE INDEX requests_on_results ON steps (input_ref)
    WHERE step_type = 'INIT' AND input_ref NOT LIKE '%/original/%';

-- Forgetting a session's memory takes the words out of its events.
CREATE OR REPLACE FUNCTION refuse_event_change() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP IN ('DELETE', 'UPDATE') AND is_erasing() THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'events are append-only';
END $$;

-- Requests whose rows hold a forgotten file's name, or a plain hash that version 0.1.0 logged.
-- Sealed rows can lose those only as an erased user's do.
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
    PERFORM queue_purge('{steps, seals}');
    PERFORM set_config('deck.erasing', 'off', true);
END $$;

-- What version 0.1.0 left of memories and queries: their hashes, in Sherpa's calls to models, and
-- the text of those that it forgot, in the files.
SELECT set_config('deck.user_id', 'all', true), set_config('deck.erasing', 'on', true);

-- That version did not mark Sherpa's calls. A request counts as one only if it is alone in its trace
-- and has exactly the envelope, settings and options of a search or a summary. Its calls to embed
-- memories are left alone, because they look like any program's that embeds documents.
INSERT INTO runs_to_erase
SELECT init.run_id FROM steps AS init
JOIN steps AS checked USING (trace_id, user_id, run_id),
LATERAL jsonb_build_object(
    'contract_version', '2.1',
    'profile', init.profile,
    'routing', jsonb_build_object('module', init.module_name),
    'payload', jsonb_build_object('type', 'structured', 'content_hash', init.input_hash),
    'envelope', jsonb_build_object(
        'trace_id', trace_id, 'idempotency_key', init.idempotency_key,
        'ttl_ms', init.detail #> '{envelope, ttl_ms}'),
    'storage', '{"input_location": "client_side", "output_location": "client_side"}'::jsonb
) AS common_settings
WHERE init.step_type = 'INIT' AND checked.step_type = 'VALIDATE' AND init.batch_id IS NULL
  AND init.input_type = 'structured' AND init.input_ref IS NULL
  AND init.detail - '{context, deployment, security}'::text[] = common_settings
  AND coalesce(init.detail -> 'context', '{}') = '{}'
  AND coalesce(init.detail -> 'security', '{}') - 'data_sensitivity' = '{}'
  AND coalesce(init.detail #>> '{deployment, mode}', 'SELF_HOSTED') = 'SELF_HOSTED'
  AND CASE init.module_name
      WHEN 'EMBEDDINGS' THEN init.profile = 'LITE' AND init.idempotency_key = init.input_hash
          AND init.detail #> '{envelope, ttl_ms}' IN ('2000', '10000')
          AND coalesce(init.detail -> 'deployment', '{}') - 'mode' = '{}'
          AND checked.detail IN (SELECT jsonb_build_object('role', 'query', 'model', name) FROM spaces)
      WHEN 'CHAT' THEN init.profile = 'FULL' AND init.detail #> '{envelope, ttl_ms}' = '60000'
          AND init.detail ? 'context'
          AND ((init.detail -> 'deployment') - 'mode') #- '{external, providers_allowed}'
              = '{"external": {}}'
          AND checked.detail = '{"max_tokens": 1000, "use_default_model": false}'
      END
  AND NOT EXISTS (
      SELECT FROM steps
      WHERE (trace_id, user_id) = (init.trace_id, init.user_id)
        AND step_type = 'INIT' AND run_id <> init.run_id);

WITH unsealed AS (
    DELETE FROM runs_to_erase
    WHERE NOT EXISTS (SELECT FROM seals WHERE run_id = runs_to_erase.run_id) RETURNING run_id
), blanked AS (
    UPDATE steps SET idempotency_key = NULL, input_hash = NULL, output_hash = NULL,
        detail = detail #- '{envelope, idempotency_key}' #- '{payload, content_hash}'
    WHERE run_id IN (SELECT run_id FROM unsealed) RETURNING true
)
SELECT queue_purge('{steps}') WHERE EXISTS (SELECT FROM blanked);

SELECT queue_purge('{memories, memory_terms, vocabulary, memory_vectors, sessions, artifacts}')
WHERE EXISTS (SELECT FROM shelves) OR EXISTS (SELECT FROM state);

SELECT set_config('deck.erasing', 'off', true);
