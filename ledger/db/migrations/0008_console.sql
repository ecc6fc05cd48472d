-- The console: who is signed in, and tallies that keep its pages as quick on a large ledger.

-- A browser's session, or a link that starts one.
CREATE TABLE sign_ins (
    digest        bytea PRIMARY KEY,
    user_id       uuid NOT NULL REFERENCES users,
    is_link       boolean NOT NULL,
    -- The bearer token that it stands for, encrypted with the secret that only the browser has.
    token         bytea NOT NULL,
    expires_at    timestamptz NOT NULL
);

-- The last step of each request or webhook call that is not counted yet. With no index and no
-- shared row, adding to it costs a request next to nothing.
CREATE TABLE untallied (step_id uuid NOT NULL);

CREATE FUNCTION await_tally() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO deck.untallied VALUES (NEW.step_id);
    RETURN NULL;
END $$;
CREATE TRIGGER tally_requests AFTER INSERT ON steps
    FOR EACH ROW WHEN (NEW.step_type IN ('COMPLETE', 'ERROR', 'CANCEL'))
    EXECUTE FUNCTION await_tally();
CREATE TRIGGER tally_webhooks AFTER UPDATE ON steps
    FOR EACH ROW WHEN (NEW.step_type = 'NOTIFY' AND OLD.status_code = 'RUNNING'
                       AND NEW.status_code <> 'RUNNING')
    EXECUTE FUNCTION await_tally();

SET LOCAL deck.user_id = 'all';
INSERT INTO untallied
SELECT step_id FROM steps
WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL') OR (step_type = 'NOTIFY' AND status_code <> 'RUNNING');

-- The next three tables count each request twice: under its user, and under the nil UUID, which
-- stands for everyone. So the owner's view is one user's, and erasure leaves the totals whole.
-- `tier` is EXTERNAL if any call left for a provider, and NONE if nothing was called.
CREATE TABLE endings (
    user_id       uuid,
    module_name   text COLLATE "C",
    status_code   text COLLATE "C",
    tier          text COLLATE "C",
    ended_at      timestamptz,
    step_id       uuid,
    providers     text NOT NULL,
    usd           numeric NOT NULL,
    unknown_costs integer NOT NULL,
    PRIMARY KEY (user_id, module_name, status_code, tier, ended_at, step_id)
);

CREATE TABLE tallies (
    user_id       uuid,
    -- A UTC minute, hour or day, or all time, which starts at the epoch.
    period        text,
    starts_at     timestamptz,
    module_name   text,
    status_code   text,
    tier          text,
    providers     text,
    requests      bigint NOT NULL,
    self_hosted_usd numeric NOT NULL,
    external_usd  numeric NOT NULL,
    unknown_costs bigint NOT NULL,
    PRIMARY KEY (user_id, period, starts_at, module_name, status_code, tier, providers)
);

-- A histogram of the time that answered requests took, with four bins to each doubling.
CREATE TABLE latencies (
    user_id       uuid,
    period        text,
    starts_at     timestamptz,
    tier          text,
    bin           smallint,
    requests      bigint NOT NULL,
    total_ms      bigint NOT NULL,
    PRIMARY KEY (user_id, period, starts_at, tier, bin)
);

-- One audit gives all its findings the same time, so paging needs the id too.
DROP INDEX findings_by_time;
CREATE INDEX findings_by_time ON audit_results (found_at, finding_id);
CREATE INDEX findings_by_user ON audit_results (user_id, found_at, finding_id);

-- A batch's successes are what is left of its total, so counting need not read them.
CREATE INDEX items_unsuccessful ON batch_items (batch_id, user_id, item_index) WHERE status <> 'SUCCESS';
CREATE INDEX batches_by_time ON batches (user_id, created_at);

CALL isolate_users('sign_ins');
CALL isolate_users('endings');
CALL isolate_users('tallies');
CALL isolate_users('latencies');
