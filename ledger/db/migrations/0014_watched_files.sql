-- What watched folders have taken. A row outlives its memory, so that a forgotten file is not taken
-- again. Both hashes are encrypted under the user's key.
CREATE TABLE watched_files (
    user_id       uuid REFERENCES users,
    path_hash     text,
    content_hash  text,
    size_bytes    bigint NOT NULL,
    modified_ns   numeric NOT NULL,
    memory_id     uuid NOT NULL,
    -- Whether this file made the memory, as against finding it there.
    made_memory   boolean NOT NULL,
    -- Whether it may be an edit of the file before it, which shows once both have been read.
    to_compare    boolean NOT NULL,
    taken_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_id, path_hash, content_hash)
);
CREATE INDEX watched_content ON watched_files (user_id, content_hash);
CALL isolate_users('watched_files');
