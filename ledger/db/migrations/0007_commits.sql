-- Recording many requests' steps in one round trip.

-- Numbers the steps within their trace. The lock on the trace orders concurrent runs.
CREATE OR REPLACE FUNCTION append_steps(of_user uuid, of_trace uuid, common jsonb, new_steps jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    added integer := jsonb_array_length(new_steps);
    before integer;
    shared steps;
BEGIN
    INSERT INTO traces (trace_id, user_id, step_count) VALUES (of_trace, of_user, added)
    ON CONFLICT (trace_id, user_id) DO UPDATE SET step_count = traces.step_count + added
    RETURNING step_count - added INTO before;

    shared.intermediate_refs := '[]';
    shared.cost_currency := 'USD';
    shared := jsonb_populate_record(shared, common);
    shared.user_id := of_user;
    shared.trace_id := of_trace;

    INSERT INTO steps
    SELECT step.*
    FROM jsonb_array_elements(new_steps) WITH ORDINALITY AS given (columns, position),
    coalesce(columns -> 'step_id', to_jsonb(gen_random_uuid())) AS id,
    jsonb_populate_record(shared, columns || jsonb_build_object(
        'id', id, 'step_id', id, 'step_index', before + position,
        'timestamp_created', coalesce(
            columns -> 'timestamp_created', to_jsonb(coalesce(shared.timestamp_created, clock_timestamp())))
    )) AS step;
END $$;

CREATE FUNCTION add_blobs(of_user uuid, new_blobs jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO blobs (
        user_id, ref, sha256, size_bytes, handling, expires_at, key_id, wrapped_key, version, is_unused)
    SELECT of_user, ref, sha256, size_bytes, handling, expires_at, key_id, wrapped_key, version, is_unused
    FROM jsonb_populate_recordset(NULL::blobs, new_blobs);
END $$;

-- One user's commits, as ledger/commits.py describes them. It begins as a transaction does, so it
-- can stand alone. Returns the runs whose commit it left out: the commit has already landed, or
-- the run was closed as dead.
CREATE FUNCTION record_commits(as_role text, of_user uuid, commits jsonb) RETURNS uuid[]
LANGUAGE plpgsql
SET search_path FROM CURRENT
-- Every statement here goes by a key, whatever the tables' sizes were when it was planned.
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    given record;
    change jsonb;
    left_out uuid[] := '{}';
BEGIN
    PERFORM set_config('role', as_role, true), set_config('deck.user_id', of_user::text, true);
    FOR given IN
        SELECT * FROM jsonb_to_recordset(commits) AS given (
            run_id uuid, trace_id uuid, number integer, holder text, lease interval, closes boolean,
            common jsonb, steps jsonb, outcomes jsonb, blobs jsonb, expiries jsonb)
    LOOP
        IF given.holder IS NOT NULL THEN
            PERFORM WHERE NOT EXISTS (
                SELECT FROM steps WHERE step_id = (given.steps #>> '{0, step_id}')::uuid);
        ELSIF given.closes THEN
            DELETE FROM runs WHERE run_id = given.run_id AND runs.commits = given.number - 1;
        ELSE
            UPDATE runs SET commits = given.number, input_ref = given.common ->> 'input_ref'
            WHERE run_id = given.run_id AND runs.commits = given.number - 1;
        END IF;
        IF NOT FOUND THEN
            left_out := left_out || given.run_id;
            CONTINUE;
        END IF;

        IF given.steps <> '[]' THEN
            PERFORM append_steps(of_user, given.trace_id, given.common, given.steps);
        END IF;
        IF given.holder IS NOT NULL AND NOT given.closes THEN
            INSERT INTO runs (run_id, user_id, trace_id, holder, lease_until, commits, input_ref)
            VALUES (given.run_id, of_user, given.trace_id, given.holder, now() + given.lease,
                    given.number, given.common ->> 'input_ref');
        END IF;
        FOR place IN 0 .. jsonb_array_length(given.outcomes) - 1 LOOP
            change := given.outcomes -> place;
            UPDATE steps
            SET (status_code, timestamp_completed, duration_ms, error_code, error_message, model_id,
                 model_version, confidence, tokens_input, tokens_output, schema_valid, cost_units) = (
                SELECT status_code, timestamp_completed, duration_ms, error_code, error_message,
                       model_id, model_version, confidence, tokens_input, tokens_output,
                       schema_valid, cost_units
                FROM jsonb_populate_record(steps, change))
            WHERE step_id = (change ->> 'step_id')::uuid;
        END LOOP;
        IF given.blobs <> '[]' THEN
            PERFORM add_blobs(of_user, given.blobs);
        END IF;
        -- A date moves later by the job's duration at most, so an earlier one from another request holds.
        FOR place IN 0 .. jsonb_array_length(given.expiries) - 1 LOOP
            change := given.expiries -> place;
            UPDATE blobs SET expires_at = least(
                (change ->> 'expires_at')::timestamptz,
                expires_at + make_interval(secs => (change -> 'took_s')::float))
            WHERE ref = change ->> 'ref';
        END LOOP;
    END LOOP;
    RETURN left_out;
END $$;
