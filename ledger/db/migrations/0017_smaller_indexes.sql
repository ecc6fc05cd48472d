-- A step is looked up by `step_id`, which is unique. Nothing goes by `id`.
ALTER TABLE steps DROP CONSTRAINT steps_pkey;
ALTER TABLE steps REPLICA IDENTITY USING INDEX steps_step_id_key;

-- Postgres stores a repeated key once, so this takes a twentieth of the room without `ref`.
DROP INDEX blobs_by_key;
CREATE INDEX blobs_by_key ON blobs (key_id);
