-- Handling that only ever tightens, whatever order requests come in.

-- True of an upload until a request starts on it. A batch may restrict it before that.
ALTER TABLE blobs ADD is_unused boolean NOT NULL DEFAULT false;
ALTER TABLE batch_items ADD handling jsonb;

-- For each field, its strictest value.
CREATE FUNCTION strictest(handlings jsonb[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_object_agg(key, value) FROM (
        SELECT DISTINCT ON (key) key, value
        FROM unnest(handlings) AS given (handling), jsonb_each(handling)
        ORDER BY key, array_position(
            '{false, true, LOW, MEDIUM, HIGH, SECRET, NONE, E2E_BASIC, E2E_STRICT}'::text[],
            value #>> '{}') DESC
    ) AS fields);

-- An item that may be retried keeps only an unused upload. Other content has a date of its own,
-- which may be earlier than the item's.
CREATE OR REPLACE FUNCTION is_expired(blob blobs) RETURNS boolean
LANGUAGE sql STABLE
RETURN blob.expires_at <= now()
    AND NOT EXISTS (SELECT FROM runs WHERE (input_ref, user_id) = (blob.ref, blob.user_id))
    AND NOT EXISTS (
        SELECT FROM batch_items
        WHERE (input_ref, user_id) = (blob.ref, blob.user_id) AND request IS NOT NULL
          AND (status = 'PENDING' OR (blob.is_unused AND expires_at > now())));
