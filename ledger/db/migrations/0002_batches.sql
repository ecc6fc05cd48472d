-- Batches. These tables decide what runs; Procrastinate's jobs only say when.

CREATE TABLE batches (
    batch_id      uuid,
    user_id       uuid REFERENCES users,
    -- Jobs name a batch by this alone, since their arguments reach the queue's tables and the log.
    ticket        uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    digest        char(64) NOT NULL,
    mode          varchar(10) NOT NULL CHECK (mode IN ('SEQUENTIAL', 'PARALLEL')),
    priority      varchar(10) NOT NULL CHECK (priority IN ('LOW', 'NORMAL', 'HIGH')),
    deadline      timestamptz,
    items_total   integer NOT NULL,
    cancelled     boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (batch_id, user_id)
);

CREATE TABLE batch_items (
    batch_id      uuid,
    user_id       uuid,
    item_index    integer,
    trace_id      uuid NOT NULL,
    module_name   varchar(50) NOT NULL,
    name          text,
    -- The encrypted request, kept while the item may still run or be retried.
    request       bytea,
    input_ref     text,
    retention     interval NOT NULL,
    -- A PENDING item with a run is running. When a dead run is closed, the item is free again.
    status        varchar(20) NOT NULL DEFAULT 'PENDING',
    run_id        uuid,
    starts        integer NOT NULL DEFAULT 0,
    output_ref    text,
    error_code    varchar(50),
    error_message text,
    expires_at    timestamptz,
    PRIMARY KEY (batch_id, user_id, item_index),
    FOREIGN KEY (batch_id, user_id) REFERENCES batches,
    FOREIGN KEY (trace_id, user_id) REFERENCES traces,
    FOREIGN KEY (run_id, user_id) REFERENCES runs (run_id, user_id) ON DELETE SET NULL (run_id)
);
CREATE INDEX items_pending ON batch_items (batch_id, user_id, item_index) WHERE status = 'PENDING';
CREATE INDEX items_running ON batch_items (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX items_by_input ON batch_items (input_ref)
    WHERE request IS NOT NULL AND input_ref IS NOT NULL;
CREATE INDEX items_by_expiry ON batch_items (expires_at) WHERE request IS NOT NULL;

-- Retention counts from the end of a job, so content outlives its date while a job still needs it.
CREATE FUNCTION is_expired(blob blobs) RETURNS boolean
LANGUAGE sql STABLE
RETURN blob.expires_at <= now()
    AND NOT EXISTS (SELECT FROM runs WHERE (input_ref, user_id) = (blob.ref, blob.user_id))
    AND NOT EXISTS (
        SELECT FROM batch_items
        WHERE (input_ref, user_id) = (blob.ref, blob.user_id) AND request IS NOT NULL
          AND (status = 'PENDING' OR expires_at > now()));

CALL isolate_users('batches');
CALL isolate_users('batch_items');
