-- name: server_facts
SELECT current_setting('server_version') AS postgres,
       (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
       current_setting('fsync') = 'on' AS fsync;

-- name: try_writing
-- It changes nothing, and a read-only database refuses it all the same.
DELETE FROM runs WHERE false;
