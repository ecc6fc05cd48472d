-- Users, stored content, and the log of every step.

CREATE EXTENSION IF NOT EXISTS vector;

-- Each transaction names the user it acts for, or 'all' for DECK's own upkeep and the owner's reports.
CREATE FUNCTION acts_for(user_id uuid) RETURNS boolean
LANGUAGE sql STABLE
RETURN current_setting('deck.user_id', true) IN ('all', user_id::text);

CREATE PROCEDURE isolate_users(name regclass)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
    EXECUTE format('CREATE POLICY own_rows ON %s USING (acts_for(user_id))', name);
END $$;

CREATE TABLE users (
    user_id       uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    email         text UNIQUE,
    is_owner      boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX one_owner ON users (is_owner) WHERE is_owner;

CREATE TABLE data_keys (
    key_id        uuid PRIMARY KEY,
    user_id       uuid NOT NULL UNIQUE REFERENCES users,
    wrapped_key   bytea NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE tokens (
    digest        bytea PRIMARY KEY,
    user_id       uuid NOT NULL REFERENCES users,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE blobs (
    ref           text PRIMARY KEY,
    user_id       uuid NOT NULL REFERENCES users,
    sha256        char(64) NOT NULL,
    size_bytes    bigint NOT NULL,
    -- How the content may be handled. Null for an upload that no request has used yet.
    handling      jsonb,
    created_at    timestamptz NOT NULL DEFAULT now(),
    expires_at    timestamptz NOT NULL,
    UNIQUE (ref, user_id)
);
CREATE INDEX blobs_by_expiry ON blobs (expires_at);

-- Names a file in the data folder, by which each DECK knows that it has the same folder.
CREATE TABLE content_store (mark text PRIMARY KEY);

CREATE TABLE traces (
    trace_id      uuid,
    user_id       uuid REFERENCES users,
    step_count    integer NOT NULL DEFAULT 0,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (trace_id, user_id)
);

-- One row for each request in progress. Its process renews the lease and deletes the row at the end.
CREATE TABLE runs (
    run_id        uuid PRIMARY KEY,
    user_id       uuid NOT NULL,
    trace_id      uuid NOT NULL,
    holder        text NOT NULL,
    lease_until   timestamptz NOT NULL,
    commits       integer NOT NULL DEFAULT 0,
    input_ref     text,
    UNIQUE (run_id, user_id),
    FOREIGN KEY (trace_id, user_id) REFERENCES traces
);

CREATE TABLE steps (
    id                  uuid PRIMARY KEY,
    user_id             uuid NOT NULL,
    trace_id            uuid NOT NULL,
    parent_trace_id     uuid,
    run_id              uuid NOT NULL,
    step_id             uuid NOT NULL UNIQUE,
    caller_step_id      uuid,
    idempotency_key     char(64),

    step_index          integer NOT NULL,
    step_type           varchar(20) NOT NULL CHECK (step_type IN (
        'INIT', 'VALIDATE', 'ROUTE', 'TRANSFORM', 'FALLBACK', 'PERSIST', 'NOTIFY', 'COMPLETE',
        'ERROR', 'AUDIT', 'CANCEL')),
    profile             varchar(10) CHECK (profile IN ('FULL', 'LITE')),

    batch_id            uuid,
    batch_item_index    integer,
    batch_items_total   integer,

    timestamp_created   timestamptz NOT NULL,
    timestamp_started   timestamptz,
    timestamp_completed timestamptz,
    duration_ms         integer,
    queue_wait_ms       integer,

    module_name         varchar(50) NOT NULL,
    module_version      varchar(20),
    provider_requested  varchar(50),
    provider_used       varchar(50),
    fallback_level      integer,
    model_id            text,
    model_version       text,
    deployment_used     jsonb,

    status_code         varchar(20) NOT NULL CHECK (status_code IN (
        'PENDING', 'RUNNING', 'SUCCESS', 'PARTIAL', 'ERROR', 'TIMEOUT', 'FALLBACK', 'CANCELLED')),
    error_code          varchar(50),
    error_message       text,
    retries             integer,

    input_hash          char(64),
    input_ref           text,
    input_size_bytes    bigint,
    input_type          varchar(20),
    output_hash         char(64),
    output_ref          text,
    output_size_bytes   bigint,
    intermediate_refs   jsonb,

    confidence          numeric(5, 4),
    coverage            numeric(5, 4),
    tokens_input        integer,
    tokens_output       integer,
    validation_passed   boolean,
    schema_valid        boolean,

    cost_units          numeric(18, 10),
    cost_currency       varchar(3) NOT NULL,

    bandera_id          uuid,
    player_id           uuid,
    method_hash         char(64),
    human_readable      text,

    encryption_profile  varchar(20),
    data_sensitivity    varchar(20),
    key_vault_ref       text,
    pii_detected        boolean,
    -- On a call: what the policy allowed at that moment.
    policy              jsonb,

    detail              jsonb,
    UNIQUE (trace_id, user_id, step_index),
    FOREIGN KEY (trace_id, user_id) REFERENCES traces
);
CREATE INDEX steps_that_end_a_run ON steps (timestamp_created)
    WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL');
CREATE INDEX steps_that_call_out ON steps (timestamp_created) WHERE step_type = 'TRANSFORM';
CREATE INDEX steps_by_batch ON steps (batch_id) WHERE batch_id IS NOT NULL;
CREATE INDEX steps_by_idempotency_key ON steps (idempotency_key) WHERE step_type = 'INIT';

-- Erasing a user is the one thing that may change or delete what is otherwise kept for good.
CREATE FUNCTION is_erasing() RETURNS boolean
LANGUAGE sql STABLE
RETURN current_setting('deck.erasing', true) IS NOT DISTINCT FROM 'on';

CREATE FUNCTION refuse_change() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'finished steps are immutable';
END $$;
CREATE TRIGGER keep_finished_steps BEFORE UPDATE ON steps
    FOR EACH ROW WHEN (OLD.status_code <> 'RUNNING' AND NOT is_erasing())
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER keep_all_steps BEFORE DELETE OR TRUNCATE ON steps
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- One row for each request that has ended. Costs stand on its attempts alone, so sums never double.
CREATE VIEW requests WITH (security_invoker) AS
SELECT user_id, trace_id, run_id, batch_id, profile, module_name, step_type, status_code,
       error_code, error_message, deployment_used, provider_used, model_id, input_hash, input_ref,
       output_hash, output_ref, confidence, coverage, validation_passed, schema_valid,
       data_sensitivity, human_readable, timestamp_created, duration_ms,
       attempts.cost_units, cost_currency, attempts.unknown_costs
FROM steps AS ending,
LATERAL (
    SELECT CASE WHEN count(*) = count(cost_units) THEN coalesce(sum(cost_units), 0)
                ELSE nullif(sum(cost_units), 0) END AS cost_units,
           count(*) - count(cost_units) AS unknown_costs
    FROM steps
    WHERE (trace_id, user_id, run_id) = (ending.trace_id, ending.user_id, ending.run_id)
      AND step_type = 'TRANSFORM'
) AS attempts
WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL');

CREATE VIEW sfe WITH (security_invoker) AS
SELECT * FROM requests
WHERE step_type = 'COMPLETE' AND status_code IN ('SUCCESS', 'FALLBACK')
  AND validation_passed AND schema_valid;

-- Numbers the steps within their trace. The lock on the trace orders concurrent runs.
CREATE FUNCTION append_steps(of_user uuid, of_trace uuid, common jsonb, new_steps jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    before integer;
BEGIN
    UPDATE traces SET step_count = step_count + jsonb_array_length(new_steps)
    WHERE (trace_id, user_id) = (of_trace, of_user)
    RETURNING step_count - jsonb_array_length(new_steps) INTO before;

    INSERT INTO steps
    SELECT step.*
    FROM jsonb_array_elements(new_steps) WITH ORDINALITY AS given (columns, position),
    LATERAL jsonb_populate_record(
        NULL::steps,
        jsonb_build_object(
            'step_id', gen_random_uuid(), 'timestamp_created', clock_timestamp(),
            'intermediate_refs', '[]'::jsonb, 'cost_currency', 'USD')
        || common || columns
        || jsonb_build_object(
            'id', gen_random_uuid(), 'user_id', of_user, 'trace_id', of_trace,
            'step_index', before + position)
    ) AS step;
END $$;

-- Whoever holds the claim runs the request; its twins wait for the stored answer.
CREATE TABLE claims (
    user_id       uuid,
    fingerprint   char(64),
    run_id        uuid NOT NULL,
    PRIMARY KEY (user_id, fingerprint),
    FOREIGN KEY (run_id, user_id) REFERENCES runs (run_id, user_id) ON DELETE CASCADE
);

-- Finished work that need not run again: whole requests, and pieces of unfinished ones.
CREATE TABLE answers (
    user_id       uuid,
    fingerprint   char(64),
    ref           text NOT NULL,
    trace_id      uuid NOT NULL,
    origin        jsonb NOT NULL,
    PRIMARY KEY (user_id, fingerprint),
    FOREIGN KEY (ref, user_id) REFERENCES blobs (ref, user_id) ON DELETE CASCADE
);
CREATE INDEX answers_by_ref ON answers (ref);

-- Money spent or reserved at commercial providers, by UTC day.
CREATE TABLE spend (
    day           date,
    user_id       uuid REFERENCES users,
    usd           numeric(18, 10) NOT NULL,
    PRIMARY KEY (day, user_id)
);

CALL isolate_users('users');
CALL isolate_users('data_keys');
CALL isolate_users('tokens');
CALL isolate_users('blobs');
CALL isolate_users('traces');
CALL isolate_users('runs');
CALL isolate_users('steps');
CALL isolate_users('claims');
CALL isolate_users('answers');
CALL isolate_users('spend');
