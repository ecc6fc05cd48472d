-- plan: afresh, since these tables may grow a thousandfold within one batch.

-- name: lengthen_retention
-- Each request that named the content still limits it, by its own days and its location.
-- OFFSET 0 keeps each join a look-up by key. Under row-level security the planner expects few rows.
WITH allowed AS MATERIALIZED (
    SELECT named.ref, min(
        coalesce(ending.timestamp_created, init.timestamp_created) + make_interval(days => least(
            (%(days)s::jsonb ->> (blobs.handling ->> 'sensitivity'))::integer,
            (init.detail #>> '{storage, retention_days}')::numeric,
            CASE WHEN named.ref = init.input_ref
                  AND init.detail #>> '{storage, input_location}' = 'local_ephemeral' THEN 1 END
        )::integer)) AS until
    FROM steps AS init
    LEFT JOIN LATERAL (
        SELECT timestamp_created, output_ref, intermediate_refs FROM steps
        WHERE run_id = init.run_id AND step_type IN ('COMPLETE', 'ERROR', 'CANCEL') OFFSET 0
    ) AS ending ON true
    CROSS JOIN unnest(ARRAY[init.input_ref, ending.output_ref] || ARRAY(
        SELECT jsonb_array_elements_text(coalesce(init.intermediate_refs, '[]'))
        UNION SELECT jsonb_array_elements_text(coalesce(ending.intermediate_refs, '[]'))
    )) AS named (ref)
    CROSS JOIN LATERAL (
        SELECT handling FROM blobs WHERE (ref, user_id) = (named.ref, init.user_id) OFFSET 0
    ) AS blobs
    WHERE init.step_type = 'INIT' AND %(days)s::jsonb ? (blobs.handling ->> 'sensitivity')
    GROUP BY 1
    HAVING NOT starts_with(named.ref, %(ephemeral)s)
)
SELECT count(*) FILTER (WHERE keep_until(ref, until)) FROM allowed;

-- name: forget_expired_requests
UPDATE batch_items SET request = NULL WHERE request IS NOT NULL AND expires_at <= now();

-- name: expired_requests
SELECT count(*) FROM batch_items WHERE request IS NOT NULL AND expires_at <= now();

-- name: expired_content
SELECT ref, size_bytes, EXISTS (SELECT FROM answers WHERE answers.ref = blobs.ref) AS replay
FROM blobs WHERE expires_at <= now() AND NOT is_kept AND is_expired(blobs) AND ref > %(after)s
ORDER BY ref LIMIT 10000;

-- name: recorded_files
SELECT file_name FROM blobs WHERE file_name = ANY(%(file_names)s);

-- name: pieces_of_pack
SELECT version FROM blobs WHERE pack = %(pack)s::uuid;

-- name: sweep_is_due
SELECT FROM content_store WHERE swept_at <= now() - %(every)s;

-- name: note_sweep
UPDATE content_store SET swept_at = now();
