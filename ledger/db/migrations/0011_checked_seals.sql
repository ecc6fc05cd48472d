-- Checking the sealed log on a schedule, and figures that name endpoints and count only what ran.

SET LOCAL deck.user_id = 'all';

-- How far each check of the log has come, and what it has met.
CREATE TABLE log_checks (
    subject       text PRIMARY KEY,
    -- Null between two passes.
    resume_at     text,
    damaged_in_pass boolean NOT NULL,
    -- Until a whole pass finds nothing.
    is_damaged    boolean NOT NULL
);

-- Of the latest attempt to anchor.
CREATE TABLE anchor_failures (message text NOT NULL);

-- Damage may be to the log itself, or to a request of which nothing is left.
ALTER TABLE audit_results ALTER trace_id DROP NOT NULL, ALTER run_id DROP NOT NULL;

-- A trace's seals must be found when its steps are gone.
CREATE INDEX seals_by_trace ON seals (trace_id);

-- Version 0.1.0 recorded every remote worker as `runpod`, and finished steps cannot change.
-- A call has its endpoint's name in `provider_requested`, until its user is erased.
CREATE FUNCTION called_name(provider_used text, provider_requested text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN provider_used = 'runpod' THEN coalesce(provider_requested, 'worker')
            ELSE provider_used END;

-- An ending has only the address, for which the request's plan has the name.
CREATE FUNCTION planned_name(provider_used text, deployment_used jsonb, of_run uuid) RETURNS text
LANGUAGE sql STABLE
RETURN called_name(provider_used, CASE WHEN provider_used = 'runpod' THEN (
    SELECT name #>> '{}' FROM steps, jsonb_path_query(
        detail, '$.attempts[*] ? (@.endpoint == $url).target',
        jsonb_build_object('url', planned_name.deployment_used -> 'endpoint_used')) AS name
    WHERE run_id = of_run AND step_type = 'ROUTE' LIMIT 1) END);

UPDATE audit_results SET message = replace(message, 'runpod', called_name(provider_used, provider_requested))
FROM steps
WHERE steps.step_id = audit_results.step_id AND step_type = 'TRANSFORM' AND provider_used = 'runpod';

-- The stored tallies have that name too, and count replays as fallbacks and requests that never ran
-- as self-hosted. So everything is counted again. `tier` is now NONE if no call left and none was
-- answered.
TRUNCATE endings, tallies, latencies, untallied;
INSERT INTO untallied
SELECT step_id FROM steps
WHERE step_type IN ('COMPLETE', 'ERROR', 'CANCEL') OR (step_type = 'NOTIFY' AND status_code <> 'RUNNING');

-- So that a request stays in the list when its steps are deleted.
ALTER TABLE endings ADD trace_id uuid NOT NULL, ADD run_id uuid NOT NULL;
