-- Damage to stored files, and forgetting that reaches the database's files.

ALTER TABLE blobs ADD damage text CHECK (damage IN ('missing', 'damaged'));
CREATE INDEX damaged_blobs ON blobs (file_name) WHERE damage IS NOT NULL;

-- When a check of every file last ended, and how far the present one has come.
ALTER TABLE content_store ADD checked_at timestamptz, ADD checked_down_to text;
