-- A memory is a record: it may hold a file, and what was read from it.

-- No retention removes a blob that a memory keeps. Once released, its own date counts again.
ALTER TABLE blobs ADD is_kept boolean NOT NULL DEFAULT false;
DROP INDEX blobs_by_expiry;
CREATE INDEX blobs_by_expiry ON blobs (expires_at) WHERE NOT is_kept;

CREATE OR REPLACE FUNCTION is_expired(blob blobs) RETURNS boolean
LANGUAGE sql STABLE
RETURN NOT blob.is_kept AND blob.expires_at <= now()
    AND NOT EXISTS (SELECT FROM runs WHERE (input_ref, user_id) = (blob.ref, blob.user_id))
    AND NOT EXISTS (
        SELECT FROM batch_items
        WHERE (input_ref, user_id) = (blob.ref, blob.user_id) AND request IS NOT NULL
          AND (status = 'PENDING' OR (blob.is_unused AND expires_at > now())));

ALTER TABLE memories
    ADD kind        text NOT NULL DEFAULT 'note',
    ADD version     integer NOT NULL DEFAULT 1,
    ADD status      text NOT NULL DEFAULT 'ready',
    ADD progress    real,
    ADD error       jsonb,
    ADD title       text,
    -- Its own, such as an invoice's. Filters use `created_at` where there is none.
    ADD date        date,
    ADD tags        text[] NOT NULL DEFAULT '{}',
    ADD speakers    text[] NOT NULL DEFAULT '{}',
    -- What filters match, without case or accents: 'tag:taxes', 'speaker:marta', 'issuer:acme'.
    ADD facets      text[] NOT NULL DEFAULT '{}',
    ADD characters  integer NOT NULL DEFAULT 0,
    ADD summary     text,
    ADD tasks       jsonb NOT NULL DEFAULT '[]',
    ADD invoices    jsonb NOT NULL DEFAULT '[]',
    ADD warnings    jsonb NOT NULL DEFAULT '[]',
    -- Which of 'title', 'date', 'tags' and 'content' a person has set. No reading replaces those.
    ADD corrected   text[] NOT NULL DEFAULT '{}',
    -- Pairs of 32-bit integers: a character of the content, and its millisecond or its page.
    ADD marks       bytea,
    ADD file        jsonb,
    ADD file_hash   text,
    -- Two kept blobs: the file, and its transcript or its invoices' fields.
    ADD file_ref    text,
    ADD details_ref text;
CREATE INDEX memories_by_file ON memories (user_id, file_hash) WHERE file_hash IS NOT NULL;
CREATE INDEX memories_by_file_ref ON memories (file_ref) WHERE file_ref IS NOT NULL;
CREATE INDEX memories_by_details_ref ON memories (details_ref) WHERE details_ref IS NOT NULL;
CREATE INDEX memories_by_date ON memories (user_id, product, date) WHERE date IS NOT NULL;
CREATE INDEX memories_by_kind ON memories (user_id, product, kind, created_at);
CREATE INDEX unready_memories ON memories (user_id, product, status) WHERE status <> 'ready';
CREATE INDEX memories_with_facets ON memories (user_id, product) WHERE facets <> '{}';
CREATE INDEX requests_by_input ON steps (input_hash) WHERE step_type = 'INIT';
CREATE INDEX transcriptions_by_result ON steps (output_ref)
    WHERE module_name = 'ASR_ENGINE' AND step_type = 'COMPLETE';

-- Only the terms whose weight changed are posted again, so a correction is cheap in a long text.
-- A plan made while the tables were small would scan them once for each term.
CREATE FUNCTION reindex_terms() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    stem text;
    old_weight smallint;
BEGIN
    FOR stem, old_weight IN
        SELECT * FROM jsonb_each_text(OLD.terms) EXCEPT SELECT * FROM jsonb_each_text(NEW.terms)
    LOOP
        DELETE FROM memory_terms
        WHERE (user_id, product, term, weight, place)
            = (OLD.user_id, OLD.product, stem, old_weight, OLD.place);
        DELETE FROM vocabulary
        WHERE (user_id, product, term, memories) = (OLD.user_id, OLD.product, stem, 1);
        UPDATE vocabulary SET memories = memories - 1
        WHERE (user_id, product, term) = (OLD.user_id, OLD.product, stem);
    END LOOP;
    WITH posted AS (
        INSERT INTO memory_terms
        SELECT NEW.user_id, NEW.product, key, value::smallint, NEW.place FROM (
            SELECT * FROM jsonb_each_text(NEW.terms) EXCEPT SELECT * FROM jsonb_each_text(OLD.terms)
        ) AS gained
        RETURNING user_id, product, term)
    INSERT INTO vocabulary SELECT user_id, product, term, 1 FROM posted
    ON CONFLICT (user_id, product, term) DO UPDATE SET memories = vocabulary.memories + 1;
    RETURN NULL;
END $$;
ALTER FUNCTION unindex_terms SET enable_seqscan = off;
CREATE TRIGGER reindex_terms AFTER UPDATE OF terms ON memories
    FOR EACH ROW EXECUTE FUNCTION reindex_terms();

ALTER TYPE memory_filter
    ADD ATTRIBUTE first_day date, ADD ATTRIBUTE last_day date, ADD ATTRIBUTE kinds text[],
    ADD ATTRIBUTE statuses text[], ADD ATTRIBUTE facets text[];

-- Postgres inlines this, and drops the conditions that the filter leaves out.
CREATE OR REPLACE FUNCTION memories_matching(of_user uuid, of_product text, wanted memory_filter)
RETURNS SETOF memories LANGUAGE sql STABLE AS $$
    SELECT * FROM memories
    WHERE user_id = of_user AND product = of_product
      AND ((wanted).types IS NULL OR memory_type = ANY((wanted).types))
      AND ((wanted).since IS NULL OR date >= (wanted).first_day
           OR date IS NULL AND created_at >= (wanted).since)
      AND ((wanted).until IS NULL OR date <= (wanted).last_day
           OR date IS NULL AND created_at < (wanted).until)
      AND ((wanted).sensitivities IS NULL OR sensitivity = ANY((wanted).sensitivities))
      AND ((wanted).kinds IS NULL OR kind = ANY((wanted).kinds))
      AND ((wanted).statuses IS NULL OR status = ANY((wanted).statuses))
      AND ((wanted).facets IS NULL OR facets <> '{}' AND facets @> (wanted).facets)
$$;

ALTER TABLE batches ADD remember boolean NOT NULL DEFAULT false;

ALTER TABLE chores
    DROP CONSTRAINT chores_kind_check,
    ADD CHECK (kind IN (
        'embed', 'reembed', 'describe', 'notify', 'transcribe', 'read', 'summarise', 'remember')),
    -- Embedding a file, which gives way to notes and events.
    ADD is_bulk     boolean NOT NULL DEFAULT false,
    -- The batch's item to remember.
    ADD batch_id    uuid,
    ADD item_index  integer;
DROP INDEX chores_by_user;
CREATE INDEX chores_by_user ON chores (kind, user_id, is_bulk, due_at);

SELECT set_config('deck.user_id', 'all', true);

UPDATE memories SET
    characters = length(content),
    kind = CASE source ->> 'kind'
        WHEN 'session' THEN 'conversation' WHEN 'recording' THEN 'recording' ELSE 'note' END,
    title = nullif(regexp_replace(source ->> 'name', '\.\w{1,5}$', ''), ''),
    warnings = coalesce(source -> 'warnings', '[]'),
    source = source - 'warnings',
    -- An edit used to remove the times.
    corrected = CASE WHEN source ->> 'kind' = 'recording' AND timeline IS NULL
        THEN '{content}'::text[] ELSE '{}' END,
    marks = (
        SELECT string_agg(
            int4send((mark ->> 0)::integer) || int4send(round((mark ->> 1)::float * 1000)::integer),
            '' ORDER BY number)
        FROM jsonb_array_elements(timeline) WITH ORDINALITY AS marks (mark, number));

-- A recording keeps its audio and its transcript, where retention has not deleted them yet.
-- A date from before a blob was made marks it as forgotten.
WITH transcription AS (
    SELECT DISTINCT ON (steps.user_id, output_hash)
        steps.user_id, output_hash, input_hash, audio.ref AS audio_ref, audio.size_bytes,
        transcript.ref AS transcript_ref
    FROM steps
    LEFT JOIN blobs AS audio
        ON (audio.ref, audio.user_id) = (input_ref, steps.user_id)
       AND audio.expires_at > audio.created_at
    LEFT JOIN blobs AS transcript
        ON (transcript.ref, transcript.user_id) = (output_ref, steps.user_id)
       AND transcript.expires_at > transcript.created_at
    WHERE module_name = 'ASR_ENGINE' AND step_type = 'COMPLETE'
    ORDER BY steps.user_id, output_hash, audio.ref IS NULL, transcript.ref IS NULL
)
UPDATE memories SET
    file_hash = input_hash,
    file_ref = audio_ref,
    file = CASE WHEN audio_ref IS NOT NULL THEN jsonb_build_object(
        'name', coalesce(source ->> 'name', 'recording'), 'size_bytes', size_bytes) END,
    details_ref = CASE WHEN timeline IS NOT NULL THEN transcript_ref END
FROM transcription
WHERE (memories.user_id, source ->> 'transcript_sha256') = (transcription.user_id, output_hash);

UPDATE blobs SET is_kept = true
WHERE ref IN (SELECT file_ref FROM memories UNION SELECT details_ref FROM memories);

-- This gives each its summary and tasks, and puts its name in the keyword index.
INSERT INTO chores (user_id, memory_id, kind)
SELECT user_id, memory_id, 'summarise' FROM memories WHERE kind = 'recording';

SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE memories DROP timeline;
