-- Less work and less disk for a small request.

-- Small content lies in a pack, which `version` names as pack:ID:START:LENGTH.
ALTER TABLE blobs ADD pack uuid GENERATED ALWAYS AS (
    CASE WHEN version LIKE 'pack:%' THEN split_part(version, ':', 2)::uuid END) STORED;
CREATE INDEX blobs_by_pack ON blobs (pack) WHERE pack IS NOT NULL;

-- The index on (ref, user_id) serves the same look-ups, and each reference ends in an id of its own.
ALTER TABLE blobs DROP CONSTRAINT blobs_pkey;
ALTER TABLE blobs REPLICA IDENTITY USING INDEX blobs_ref_user_id_key;

-- What one request has to record, as ledger/log/commits.py describes it.
CREATE TYPE request_commit AS (
    run_id uuid, trace_id uuid, number integer, holder text, lease interval, closes boolean,
    common jsonb, steps jsonb, outcomes jsonb, blobs jsonb, expiries jsonb, answers jsonb,
    spend jsonb, claim text);

-- Numbers the steps within their traces. The lock on a trace orders concurrent runs, and every DECK
-- takes those locks in the same order, which prevents deadlocks.
CREATE FUNCTION add_steps(of_user uuid, given request_commit[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    blank steps;
BEGIN
    blank.intermediate_refs := '[]';
    blank.cost_currency := 'USD';
    WITH added AS (
        SELECT trace_id, sum(jsonb_array_length(c.steps)) AS how_many
        FROM unnest(given) AS c WHERE c.steps <> '[]' GROUP BY trace_id
    ), counted AS (
        INSERT INTO traces (trace_id, user_id, step_count)
        SELECT trace_id, of_user, how_many FROM added ORDER BY trace_id
        ON CONFLICT (trace_id, user_id) DO UPDATE SET step_count = traces.step_count + excluded.step_count
        RETURNING trace_id, step_count
    ), commits AS MATERIALIZED (
        SELECT c.trace_id, c.steps, c.ordinality, jsonb_populate_record(blank, c.common) AS shared,
               step_count - sum(jsonb_array_length(c.steps))
                   OVER (PARTITION BY c.trace_id ORDER BY c.ordinality DESC) AS before
        FROM unnest(given) WITH ORDINALITY AS c JOIN counted USING (trace_id)
        WHERE c.steps <> '[]'
    )
    INSERT INTO steps
    SELECT step.*
    FROM (SELECT * FROM commits ORDER BY ordinality) AS c,
    jsonb_array_elements(c.steps) WITH ORDINALITY AS new (columns, position),
    coalesce(columns -> 'step_id', to_jsonb(gen_random_uuid())) AS id,
    jsonb_populate_record(shared, columns || jsonb_build_object(
        'id', id, 'step_id', id, 'user_id', of_user, 'trace_id', c.trace_id, 'step_index', before + position,
        'timestamp_created', coalesce(
            columns -> 'timestamp_created', to_jsonb(coalesce((shared).timestamp_created, clock_timestamp())))
    )) AS step;
END $$;

CREATE OR REPLACE FUNCTION append_steps(of_user uuid, of_trace uuid, common jsonb, new_steps jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    given request_commit;
BEGIN
    given.trace_id := of_trace;
    given.common := common;
    given.steps := new_steps;
    PERFORM add_steps(of_user, ARRAY[given]);
END $$;

-- One user's commits. Starting a statement costs more than a row does, so each serves them all.
-- It begins as a transaction does, so it can stand alone.
DROP FUNCTION record_commits;
CREATE FUNCTION record_commits(
    as_role text, of_user uuid, commits jsonb,
    -- The runs whose commit has already landed, or that were closed as dead.
    OUT left_out uuid[],
    -- The runs that hold their claim, and the stored answers to the claims.
    OUT claimed uuid[], OUT answered jsonb)
LANGUAGE plpgsql
SET search_path FROM CURRENT
-- Every statement here goes by a key, whatever the tables' sizes were when it was planned.
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
DECLARE
    given request_commit[];
    one request_commit;
    change jsonb;
    recorded request_commit[] := '{}';
    opens boolean := false;
    outcomes jsonb := '[]';
    new_blobs jsonb := '[]';
    expiries jsonb := '[]';
    new_answers jsonb := '[]';
    spent jsonb := '[]';
    wanted bpchar[] := '{}';
BEGIN
    PERFORM set_config('role', as_role, true), set_config('deck.user_id', of_user::text, true);
    left_out := '{}';
    given := ARRAY(SELECT c FROM jsonb_populate_recordset(NULL::request_commit, commits) AS c);
    FOREACH one IN ARRAY given LOOP
        IF one.holder IS NOT NULL THEN
            PERFORM WHERE NOT EXISTS (
                SELECT FROM steps WHERE step_id = (one.steps #>> '{0, step_id}')::uuid);
        ELSIF one.closes THEN
            DELETE FROM runs WHERE run_id = one.run_id AND runs.commits = one.number - 1;
        ELSE
            UPDATE runs SET commits = one.number, input_ref = one.common ->> 'input_ref'
            WHERE run_id = one.run_id AND runs.commits = one.number - 1;
        END IF;
        IF NOT FOUND THEN
            left_out := left_out || one.run_id;
            CONTINUE;
        END IF;
        recorded := recorded || one;
        opens := opens OR one.holder IS NOT NULL;
        outcomes := coalesce(outcomes || one.outcomes, outcomes);
        new_blobs := coalesce(new_blobs || one.blobs, new_blobs);
        expiries := coalesce(expiries || one.expiries, expiries);
        new_answers := coalesce(new_answers || one.answers, new_answers);
        spent := coalesce(spent || one.spend, spent);
        IF one.claim IS NOT NULL THEN
            wanted := wanted || one.claim::bpchar;
        END IF;
    END LOOP;

    PERFORM add_steps(of_user, recorded);
    IF opens THEN
        INSERT INTO runs (run_id, user_id, trace_id, holder, lease_until, commits, input_ref)
        SELECT run_id, of_user, trace_id, holder, now() + lease, number, common ->> 'input_ref'
        FROM unnest(recorded) WHERE holder IS NOT NULL AND closes IS NOT true;
    END IF;
    IF outcomes <> '[]' THEN
        UPDATE steps
        SET (status_code, timestamp_completed, duration_ms, error_code, error_message, model_id,
             model_version, confidence, tokens_input, tokens_output, schema_valid, cost_units) = (
            SELECT status_code, timestamp_completed, duration_ms, error_code, error_message,
                   model_id, model_version, confidence, tokens_input, tokens_output,
                   schema_valid, cost_units
            FROM jsonb_populate_record(steps, by_step -> step_id::text))
        FROM (SELECT jsonb_object_agg(value ->> 'step_id', value) AS by_step
              FROM jsonb_array_elements(outcomes)) AS changes
        WHERE step_id = ANY(ARRAY(SELECT (value ->> 'step_id')::uuid FROM jsonb_array_elements(outcomes)));
    END IF;
    IF new_blobs <> '[]' THEN
        PERFORM add_blobs(of_user, new_blobs);
    END IF;
    -- A date moves later by the job's duration at most, so an earlier one from another request holds.
    FOR place IN 0 .. jsonb_array_length(expiries) - 1 LOOP
        change := expiries -> place;
        UPDATE blobs SET expires_at = least(
            (change ->> 'expires_at')::timestamptz,
            expires_at + make_interval(secs => (change -> 'took_s')::float))
        WHERE ref = change ->> 'ref';
    END LOOP;
    IF new_answers <> '[]' THEN
        INSERT INTO answers (user_id, fingerprint, ref, trace_id, origin)
        SELECT DISTINCT ON (fingerprint) of_user, fingerprint, ref, trace_id, origin
        FROM jsonb_populate_recordset(NULL::answers, new_answers) ORDER BY fingerprint
        ON CONFLICT (user_id, fingerprint)
        DO UPDATE SET ref = excluded.ref, trace_id = excluded.trace_id, origin = excluded.origin;
    END IF;
    IF spent <> '[]' THEN
        INSERT INTO spend (day, user_id, usd)
        SELECT day, of_user, sum(usd) FROM jsonb_to_recordset(spent) AS amounts (day date, usd numeric)
        GROUP BY day ORDER BY day
        ON CONFLICT (day, user_id) DO UPDATE SET usd = spend.usd + excluded.usd;
    END IF;
    IF wanted <> '{}' THEN
        WITH won AS (
            INSERT INTO claims (user_id, fingerprint, run_id)
            SELECT DISTINCT ON (claim) of_user, claim, run_id
            FROM unnest(recorded) WHERE claim IS NOT NULL ORDER BY claim
            ON CONFLICT (user_id, fingerprint) DO UPDATE SET run_id = excluded.run_id
            WHERE claims.run_id = excluded.run_id
            RETURNING run_id)
        SELECT array_agg(run_id) INTO claimed FROM won;
        SELECT jsonb_agg(answer) INTO answered FROM stored_answers(of_user, wanted) AS answer;
    END IF;
END $$;

CREATE FUNCTION stored_answers(of_user uuid, wanted bpchar[])
RETURNS TABLE (fingerprint text, ref text, trace_id uuid, origin jsonb)
LANGUAGE sql STABLE AS $$
    SELECT fingerprint::text, ref, trace_id, origin
    FROM unnest(wanted) AS asked,
    LATERAL (SELECT * FROM answers WHERE (user_id, fingerprint) = (of_user, asked) OFFSET 0) AS answer
    WHERE (SELECT expires_at FROM blobs WHERE (ref, user_id) = (answer.ref, of_user)) > now()
$$;

-- A token's user in one round trip, or nulls. Like record_commits, it begins as a transaction does.
CREATE FUNCTION user_of_token(
    as_role text, of_digest bytea,
    OUT user_id uuid, OUT email text, OUT is_owner boolean, OUT is_service boolean)
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM set_config('role', as_role, true), set_config('deck.user_id', 'all', true);
    SELECT u.user_id, u.email, u.is_owner, u.is_service INTO user_id, email, is_owner, is_service
    FROM tokens AS t JOIN users AS u ON u.user_id = t.user_id WHERE t.digest = of_digest;
END $$;
