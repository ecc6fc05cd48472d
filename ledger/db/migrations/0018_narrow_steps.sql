-- Narrower rows for a small request, and one commit fewer.

-- A LITE request's steps leave out their second id, and what the first step says. A FULL one's do
-- not, because a seal covers each row by itself.
ALTER TABLE steps ALTER id DROP NOT NULL;

CREATE VIEW whole_steps WITH (security_invoker) AS
SELECT coalesce(id, step_id) AS id, user_id, trace_id, parent_trace_id, run_id, step_id,
       coalesce(caller_step_id, (SELECT caller_step_id FROM steps WHERE run_id = step.run_id AND step_type = 'INIT' LIMIT 1))
           AS caller_step_id,
       coalesce(idempotency_key, (SELECT idempotency_key FROM steps WHERE run_id = step.run_id AND step_type = 'INIT' LIMIT 1))
           AS idempotency_key,
       step_index, step_type, profile, batch_id, batch_item_index, batch_items_total,
       timestamp_created, timestamp_started, timestamp_completed, duration_ms, queue_wait_ms,
       module_name, module_version, provider_requested, provider_used, fallback_level, model_id,
       model_version, deployment_used, status_code, error_code, error_message, retries,
       coalesce(input_hash, (SELECT input_hash FROM steps WHERE run_id = step.run_id AND step_type = 'INIT' LIMIT 1))
           AS input_hash,
       coalesce(input_ref, (SELECT input_ref FROM steps WHERE run_id = step.run_id AND step_type = 'INIT' LIMIT 1))
           AS input_ref,
       input_size_bytes, input_type, output_hash, output_ref, output_size_bytes, intermediate_refs,
       confidence, coverage, tokens_input, tokens_output, validation_passed, schema_valid,
       cost_units, cost_currency, bandera_id, player_id, method_hash, human_readable,
       encryption_profile, data_sensitivity, key_vault_ref, pii_detected, policy, detail
FROM steps AS step;

CREATE OR REPLACE VIEW sys_log WITH (security_invoker) AS
SELECT steps.*,
       coalesce(audits.status, 'PENDING') AS audit_status,
       light_ts AS audit_light_ts,
       deep_ts AS audit_deep_ts,
       (SELECT jsonb_agg(jsonb_build_object('auditor', auditor, 'rule', rule, 'message', message))
        FROM audit_results WHERE (run_id, step_id) = (steps.run_id, steps.step_id)) AS audit_result,
       anchor.tx_ref IS NULL AND EXISTS (
           SELECT FROM checkpoints WHERE tree_size > seals.first_leaf AND ots IS NOT NULL
       ) AS blockchain_pending,
       anchor.tx_ref AS blockchain_tx_ref,
       seals.batch_id AS notario_batch_id
FROM whole_steps AS steps
LEFT JOIN audits USING (run_id, user_id)
LEFT JOIN seals ON seals.run_id = steps.run_id AND position(uuid_send(step_id) IN step_ids) > 0
LEFT JOIN LATERAL (
    SELECT tx_ref FROM checkpoints
    WHERE tree_size > seals.first_leaf AND ots IS NOT NULL AND tx_ref IS NOT NULL
    ORDER BY tree_size LIMIT 1
) AS anchor ON true;

CREATE OR REPLACE VIEW requests WITH (security_invoker) AS
SELECT user_id, trace_id, run_id, batch_id, profile, module_name, step_type, status_code,
       error_code, error_message, deployment_used, provider_used, model_id, input_hash, input_ref,
       output_hash, output_ref, confidence, coverage, validation_passed, schema_valid,
       data_sensitivity, human_readable, timestamp_created, duration_ms,
       attempts.cost_units, cost_currency, attempts.unknown_costs
FROM whole_steps AS ending,
LATERAL (
    SELECT CASE WHEN count(*) = count(cost_units) THEN coalesce(sum(cost_units), 0)
                ELSE nullif(sum(cost_units), 0) END AS cost_units,
           count(*) - count(cost_units) AS unknown_costs
    FROM steps
    WHERE (trace_id, user_id, run_id) = (ending.trace_id, ending.user_id, ending.run_id)
      AND step_type = 'TRANSFORM'
) AS attempts
WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL');

-- Only the plain hashes of version 0.1.0 are looked up by it.
DROP INDEX steps_by_idempotency_key;
CREATE INDEX steps_by_plain_key ON steps (idempotency_key)
    WHERE step_type = 'INIT' AND idempotency_key ~ '^[0-9a-f]+$';

CREATE OR REPLACE FUNCTION add_steps(of_user uuid, given request_commit[]) RETURNS void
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
        'id', CASE WHEN (shared).profile IS DISTINCT FROM 'LITE' THEN id END,
        'step_id', id, 'user_id', of_user, 'trace_id', c.trace_id, 'step_index', before + position,
        'timestamp_created', coalesce(
            columns -> 'timestamp_created', to_jsonb(coalesce((shared).timestamp_created, clock_timestamp())))
    )) AS step;
END $$;

-- A commit may hold the steps that follow its claim, which land only if the run is to do the work.
-- So a claim is now taken before its run has a row.
ALTER TABLE claims ALTER CONSTRAINT claims_run_id_user_id_fkey DEFERRABLE INITIALLY DEFERRED;
ALTER TYPE request_commit ADD ATTRIBUTE input_ref text, ADD ATTRIBUTE steps_before_claim integer;

CREATE OR REPLACE FUNCTION record_commits(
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
    spends boolean := false;
    outcomes jsonb := '[]';
    new_blobs jsonb := '[]';
    expiries jsonb := '[]';
    new_answers jsonb := '[]';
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
            UPDATE runs SET commits = one.number, input_ref = one.input_ref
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
        spends := spends OR one.spend <> '[]';
        IF one.claim IS NOT NULL THEN
            wanted := wanted || one.claim::bpchar;
        END IF;
    END LOOP;

    IF new_blobs <> '[]' THEN
        PERFORM add_blobs(of_user, new_blobs);
    END IF;
    IF new_answers <> '[]' THEN
        INSERT INTO answers (user_id, fingerprint, ref, trace_id, origin)
        SELECT DISTINCT ON (fingerprint) of_user, fingerprint, ref, trace_id, origin
        FROM jsonb_populate_recordset(NULL::answers, new_answers) ORDER BY fingerprint
        ON CONFLICT (user_id, fingerprint)
        DO UPDATE SET ref = excluded.ref, trace_id = excluded.trace_id, origin = excluded.origin;
    END IF;
    -- After the answers, since a twin may be closing in this same transaction.
    IF wanted <> '{}' THEN
        WITH won AS (
            INSERT INTO claims (user_id, fingerprint, run_id)
            SELECT DISTINCT ON (claim) of_user, claim, run_id
            FROM unnest(recorded) WHERE claim IS NOT NULL ORDER BY claim
            -- Locking another run's claim could deadlock with the commit that closes that run.
            ON CONFLICT DO NOTHING
            RETURNING run_id)
        SELECT array_agg(run_id) INTO claimed FROM (
            TABLE won
            UNION ALL SELECT run_id FROM claims WHERE user_id = of_user AND fingerprint = ANY(wanted)
        ) AS holders;
        SELECT jsonb_agg(answer) INTO answered FROM stored_answers(of_user, wanted) AS answer;
        FOR place IN 1 .. cardinality(recorded) LOOP
            one := recorded[place];
            IF one.steps_before_claim IS NOT NULL AND (
                one.run_id <> ALL(coalesce(claimed, '{}'))
                OR answered @> jsonb_build_array(jsonb_build_object('fingerprint', one.claim)))
            THEN
                one.steps := jsonb_path_query_array(
                    one.steps, '$[0 to $kept - 1]', jsonb_build_object('kept', one.steps_before_claim));
                one.spend := '[]';
                recorded[place] := one;
            END IF;
        END LOOP;
    END IF;
    PERFORM add_steps(of_user, recorded);
    IF opens THEN
        INSERT INTO runs (run_id, user_id, trace_id, holder, lease_until, commits, input_ref)
        SELECT run_id, of_user, trace_id, holder, now() + lease, number, input_ref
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
    -- A date moves later by the job's duration at most, so an earlier one from another request holds.
    FOR place IN 0 .. jsonb_array_length(expiries) - 1 LOOP
        change := expiries -> place;
        UPDATE blobs SET expires_at = least(
            (change ->> 'expires_at')::timestamptz,
            expires_at + make_interval(secs => (change -> 'took_s')::float))
        WHERE ref = change ->> 'ref';
    END LOOP;
    IF spends THEN
        INSERT INTO spend (day, user_id, usd)
        SELECT day, of_user, sum(usd)
        FROM unnest(recorded) AS c, jsonb_to_recordset(c.spend) AS amounts (day date, usd numeric)
        GROUP BY day ORDER BY day
        ON CONFLICT (day, user_id) DO UPDATE SET usd = spend.usd + excluded.usd;
    END IF;
END $$;
