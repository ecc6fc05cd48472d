-- Keys that rotate, content in a bucket, and names that callers give their results.

-- The master key that wraps every data key. Whoever wraps one holds this row against a rotation.
CREATE TABLE master_key (key_id uuid PRIMARY KEY);

-- A user has one current key for each name. A retired one stays until nothing needs it.
ALTER TABLE data_keys
    DROP CONSTRAINT data_keys_user_id_key,
    ADD name        text NOT NULL DEFAULT 'default',
    ADD retired_at  timestamptz;
CREATE UNIQUE INDEX current_keys ON data_keys (user_id, name) WHERE retired_at IS NULL;

-- Each file has a key of its own, wrapped by a data key. So rotation rewrites no file, and
-- deleting a row leaves every copy of its file unreadable. Erasure deletes data keys first,
-- so `key_id` is no foreign key.
ALTER TABLE blobs
    ADD key_id      uuid NOT NULL,
    ADD wrapped_key bytea NOT NULL,
    -- The object's version, in a versioned bucket.
    ADD version     text,
    ADD file_name   text GENERATED ALWAYS AS (right(ref, 36)) STORED;
CREATE INDEX blobs_by_key ON blobs (key_id, ref);
CREATE INDEX blobs_by_file ON blobs (file_name);

-- A caller's `output_ref`. It is only ever looked up, and never becomes a path.
CREATE TABLE blob_names (
    user_id       uuid,
    name          text,
    ref           text NOT NULL,
    PRIMARY KEY (user_id, name),
    FOREIGN KEY (ref, user_id) REFERENCES blobs (ref, user_id) ON DELETE CASCADE
);
CREATE INDEX blob_names_by_ref ON blob_names (ref);
CALL isolate_users('blob_names');

CREATE FUNCTION real_ref(of_user uuid, given text) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce((SELECT ref FROM blob_names WHERE user_id = of_user AND name = given), given);

ALTER TABLE content_store ADD swept_at timestamptz NOT NULL DEFAULT now();
