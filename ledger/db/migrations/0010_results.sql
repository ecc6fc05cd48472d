-- A result's warnings, and batches that wait for a target.

SET LOCAL deck.user_id = 'all';

-- Each is {code, message}. They never quote content.
ALTER TABLE blobs ADD warnings jsonb NOT NULL DEFAULT '[]';

-- Until now they were kept only for replay. A replay's own copy has the same hash.
SET LOCAL enable_nestloop = off;
UPDATE blobs SET warnings = answers.origin -> 'warnings'
FROM answers JOIN blobs AS answer USING (ref, user_id)
WHERE (blobs.user_id, blobs.sha256) = (answer.user_id, answer.sha256)
  AND blobs.ref LIKE '%/processed/%' AND answers.origin -> 'warnings' <> '[]'
  AND (blobs.ref = answer.ref OR NOT EXISTS (SELECT FROM answers AS own WHERE own.ref = blobs.ref));

-- Copied from each item's result, so that a batch is summed up without a look at every one.
ALTER TABLE batch_items
    ADD result_expires_at timestamptz,
    ADD has_warnings      boolean NOT NULL DEFAULT false,
    -- Its file is damaged or missing, or its row was deleted early. It then counts as expired too.
    ADD result_is_lost    boolean NOT NULL DEFAULT false;
UPDATE batch_items SET (result_expires_at, has_warnings) = (
    SELECT coalesce(min(expires_at), 'epoch'), coalesce(bool_or(warnings <> '[]'), false)
    FROM blobs WHERE ref = output_ref)
WHERE output_ref IS NOT NULL;
RESET enable_nestloop;
CREATE INDEX items_by_result ON batch_items (output_ref) WHERE output_ref IS NOT NULL;
CREATE INDEX items_by_result_expiry ON batch_items (batch_id, user_id, result_expires_at)
    WHERE result_expires_at IS NOT NULL;
CREATE INDEX items_with_warnings ON batch_items (batch_id, user_id) WHERE has_warnings;

CREATE FUNCTION copy_expiry() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off AS $$
DECLARE
    is_lost boolean := TG_OP = 'DELETE' OR NEW.damage IS NOT NULL;
BEGIN
    UPDATE batch_items
    SET result_expires_at = CASE WHEN is_lost THEN 'epoch' ELSE NEW.expires_at END,
        result_is_lost = is_lost
    WHERE output_ref = OLD.ref;
    RETURN NULL;
END $$;
CREATE TRIGGER copy_expiry AFTER UPDATE OF expires_at, damage ON blobs
    FOR EACH ROW WHEN (NEW.ref NOT LIKE '%/original/%') EXECUTE FUNCTION copy_expiry();
CREATE TRIGGER copy_deletion AFTER DELETE ON blobs
    FOR EACH ROW WHEN (OLD.expires_at > now()) EXECUTE FUNCTION copy_expiry();

CREATE FUNCTION shown_status(item batch_items) RETURNS text
LANGUAGE sql STABLE
RETURN CASE
    WHEN item.status = 'PENDING' AND item.run_id IS NOT NULL THEN 'RUNNING'
    WHEN item.status IN ('SUCCESS', 'FALLBACK', 'PARTIAL') AND item.result_expires_at <= now()
    THEN CASE WHEN item.result_is_lost THEN 'ERROR' ELSE 'EXPIRED' END
    ELSE item.status END;

-- True if it gained time. Content that was forgotten or erased has a date from before it was stored.
CREATE FUNCTION keep_until(of_ref text, until timestamptz) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE blobs SET expires_at = until
    WHERE ref = of_ref AND until > expires_at + interval '1 hour' AND expires_at > created_at
      AND NOT EXISTS (SELECT FROM erasures WHERE of_user = blobs.user_id);
    RETURN FOUND;
END $$;

ALTER TABLE batch_items
    -- How often it went back in the queue because a target failed it.
    ADD put_backs integer NOT NULL DEFAULT 0,
    -- How many of those it may have caused itself.
    ADD failures  integer NOT NULL DEFAULT 0;
CREATE INDEX items_in_turn ON batch_items (batch_id, user_id, put_backs, item_index)
    WHERE status = 'PENDING';
CREATE INDEX items_running_by_batch ON batch_items (batch_id, user_id)
    WHERE status = 'PENDING' AND run_id IS NOT NULL;

-- A batch's items of one module wait while it has a row here. One at a time may try the target.
CREATE TABLE batch_waits (
    batch_id      uuid,
    user_id       uuid,
    module_name   varchar(50),
    targets       text[] NOT NULL,
    reason        text NOT NULL,
    -- The module, which may be a child step's, whose self-hosted targets failed. Null if none did.
    probed_module varchar(50),
    since         timestamptz NOT NULL DEFAULT now(),
    tries         integer NOT NULL DEFAULT 0,
    tried_at      timestamptz NOT NULL DEFAULT now(),
    next_try_at   timestamptz NOT NULL,
    -- Set when an item may try: whether the target answered a probe first, if it takes one.
    trial         varchar(10) CHECK (trial IN ('UP', 'DOWN', 'UNKNOWN')),
    PRIMARY KEY (batch_id, user_id, module_name),
    FOREIGN KEY (batch_id, user_id) REFERENCES batches ON DELETE CASCADE
);
CALL isolate_users('batch_waits');
