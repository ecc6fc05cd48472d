-- name: applied_migrations
SELECT name FROM migrations ORDER BY name COLLATE "C";

-- name: table_columns
SELECT relname::text, array_agg(attname::text ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = to_regnamespace('deck') AND relkind = 'r'
  AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
GROUP BY relname ORDER BY relname;

-- name: plain_indexes
-- Those that no constraint owns.
SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid)
FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r' AND indisvalid
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f');

-- name: used_sequences
SELECT quote_ident(sequencename), last_value FROM pg_sequences
WHERE schemaname = 'deck' AND last_value IS NOT NULL;

-- name: guards
-- What would refuse or change rows as they are loaded, with the statements that lift it and put it
-- back. A table's owner may run them all: no superuser is needed.
WITH tables AS (
    SELECT oid::regclass AS name, relforcerowsecurity FROM pg_class
    WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r')
SELECT 'ALTER TABLE ' || name || lift, 'ALTER TABLE ' || name || put_back
FROM (
    SELECT 1 AS turn, name, ' NO FORCE ROW LEVEL SECURITY' AS lift, ' FORCE ROW LEVEL SECURITY' AS put_back
    FROM tables WHERE relforcerowsecurity
    UNION ALL
    SELECT 2, name, ' DISABLE TRIGGER ' || quote_ident(tgname), ' ENABLE TRIGGER ' || quote_ident(tgname)
    FROM tables JOIN pg_trigger ON tgrelid = name WHERE NOT tgisinternal AND tgenabled = 'O'
    UNION ALL
    SELECT 3, name, ' DROP CONSTRAINT ' || quote_ident(conname),
           ' ADD CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(pg_constraint.oid)
    FROM tables JOIN pg_constraint ON conrelid = name WHERE contype = 'f'
) AS guard
ORDER BY turn;

-- name: log_is_damaged
SELECT EXISTS (SELECT FROM log_checks WHERE is_damaged);

-- name: hold_content
SELECT pg_advisory_xact_lock(hashtext('deck.backup'));

-- name: set_blob_version
UPDATE blobs SET version = %(version)s WHERE ref = %(ref)s AND version IS DISTINCT FROM %(version)s;

-- name: store_and_key_ids
SELECT (SELECT mark FROM content_store), (SELECT key_id FROM master_key);
