-- name: add_batch
INSERT INTO batches (batch_id, user_id, digest, mode, priority, deadline, items_total, remember)
VALUES (%(batch_id)s, %(user_id)s, %(digest)s, %(mode)s, %(priority)s, %(deadline)s, %(items_total)s,
        %(remember)s)
ON CONFLICT DO NOTHING
RETURNING batch_id;

-- name: add_items
WITH item AS (
    SELECT * FROM ROWS FROM (
        jsonb_to_recordset(%(items)s) AS (
            item_index integer, trace_id uuid, module_name text, name text, input_ref text,
            retention interval, handling jsonb),
        unnest(%(requests)b::bytea[])
    ) AS item (item_index, trace_id, module_name, name, input_ref, retention, handling, request)
), restricted AS (
    -- Stored input is as strict as its item from now on, and not only once that runs.
    UPDATE blobs SET handling = strictest(array_append(handlings, handling))
    FROM (SELECT real_ref(%(user_id)s, input_ref) AS named, array_agg(handling) AS handlings
          FROM item WHERE input_ref IS NOT NULL GROUP BY 1) AS input
    WHERE ref = named AND user_id = %(user_id)s
), trace AS (
    INSERT INTO traces (trace_id, user_id) SELECT trace_id, %(user_id)s FROM item
    ON CONFLICT DO NOTHING
)
INSERT INTO batch_items (
    batch_id, user_id, item_index, trace_id, module_name, name, request, input_ref, retention,
    handling)
SELECT %(batch_id)s, %(user_id)s, item_index, trace_id, module_name, name, request,
       -- Naming content that has already expired must not bring it back.
       (SELECT ref FROM blobs
        WHERE ref = (SELECT real_ref(%(user_id)s, item.input_ref)) AND NOT is_expired(blobs)),
       retention, handling
FROM item;

-- name: batch_digest
SELECT digest FROM batches WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s);

-- name: batch_by_ticket
SELECT * FROM batches WHERE ticket = %(ticket)s;

-- name: lock_batch
SELECT * FROM batches WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) FOR NO KEY UPDATE;

-- name: unfinished_batches
-- `ready` counts the items that no wait holds back.
SELECT batches.*, (
    SELECT count(*) FROM (
        SELECT FROM batch_items AS item
        WHERE (batch_id, user_id) = (batches.batch_id, batches.user_id) AND status = 'PENDING'
          AND (deadline <= now() OR module_name NOT IN (
              SELECT module_name FROM batch_waits
              WHERE (batch_id, user_id) = (batches.batch_id, batches.user_id) AND trial IS NULL))
        LIMIT %(count_up_to)s
    ) AS pending
) AS ready
FROM batches
WHERE EXISTS (
    SELECT FROM batch_items
    WHERE (batch_id, user_id) = (batches.batch_id, batches.user_id) AND status = 'PENDING' OFFSET 0)
ORDER BY created_at;

-- name: first_unfinished_item
SELECT item_index, trace_id, module_name, name, request, starts, failures, put_backs, run_id
FROM batch_items
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status = 'PENDING'
ORDER BY item_index LIMIT 1;

-- name: next_items
-- Those that were put back go last, so that one bad item is not the only one to try a target.
-- They take up to `room` places: one for a small item, and `places` for any other.
SELECT item_index, trace_id, module_name, name, request, starts, failures, put_backs, run_id, is_small
FROM (
    SELECT *, sum(CASE WHEN is_small THEN 1 ELSE %(places)s END) OVER (ORDER BY put_backs, item_index) AS taken
    FROM (
        SELECT *, module_name = ANY(%(quick)s) AND input_ref IS NULL AND put_backs = 0
                  AND octet_length(request) <= %(small_bytes)s AS is_small
        FROM batch_items
        WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status = 'PENDING'
          AND run_id IS NULL AND module_name <> ALL(%(held)s)
        ORDER BY put_backs, item_index LIMIT %(most)s
    ) AS next
) AS counted
WHERE taken <= %(room)s ORDER BY taken;

-- name: running_items
SELECT count(*), coalesce(max(failures), 0) AS most_failures FROM batch_items
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status = 'PENDING'
  AND run_id IS NOT NULL;

-- name: start_items
UPDATE batch_items
SET run_id = (%(run_ids)s::uuid[])[array_position(%(indexes)s::integer[], item_index)], starts = starts + 1
WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND item_index = ANY(%(indexes)s::integer[]);

-- name: finish_item
WITH finished AS (
    UPDATE batch_items
    SET status = %(status)s, output_ref = coalesce(%(output_ref)s::text, output_ref),
        (result_expires_at, has_warnings) = (
            SELECT min(expires_at), coalesce(bool_or(warnings <> '[]'), false) FROM blobs
            -- Row-level security lets no index serve a bare `coalesce`.
            WHERE ref = (SELECT coalesce(%(output_ref)s, output_ref))),
        result_is_lost = result_is_lost AND %(output_ref)s::text IS NULL,
        error_code = %(error_code)s, error_message = %(error_message)s,
        expires_at = now() + retention,
        request = CASE WHEN %(status)s::varchar IN ('SUCCESS', 'FALLBACK') THEN NULL ELSE request END
    WHERE run_id = %(run_id)s
    RETURNING batch_id, user_id, item_index
)
INSERT INTO chores (user_id, kind, batch_id, item_index)
SELECT user_id, 'remember', batch_id, item_index FROM finished JOIN batches USING (batch_id, user_id)
WHERE remember AND %(output_ref)s::text IS NOT NULL;

-- name: release_item
UPDATE batch_items SET starts = starts - 1 WHERE run_id = %(run_id)s;

-- name: cancel_items
-- A running item logs its own CANCEL step when its process notices.
WITH cancelled AS (
    UPDATE batch_items SET status = 'CANCELLED', expires_at = now() + retention
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND status = 'PENDING'
      AND (run_id IS NULL OR %(even_running)s)
    RETURNING *
), batch AS (
    UPDATE batches SET cancelled = true
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND EXISTS (SELECT FROM cancelled)
)
SELECT add_steps(%(user_id)s, array_agg(logged))
FROM cancelled, jsonb_populate_record(NULL::request_commit, jsonb_build_object(
    'trace_id', trace_id,
    'common', '{}'::jsonb,
    'steps', jsonb_build_array(jsonb_build_object(
        'run_id', gen_random_uuid(), 'step_type', 'CANCEL', 'status_code', 'CANCELLED',
        'module_name', module_name, 'human_readable', name, 'batch_id', batch_id,
        'batch_item_index', item_index, 'timestamp_completed', now())))) AS logged
WHERE cancelled.run_id IS NULL GROUP BY item_index / 1000;

-- name: retry_items
WITH retried AS (
    UPDATE batch_items
    SET status = 'PENDING', starts = 0, put_backs = 0, failures = 0, error_code = NULL,
        error_message = NULL, expires_at = NULL
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s)
      AND status <> 'PENDING' AND request IS NOT NULL AND expires_at > now()
    RETURNING item_index
), batch AS (
    UPDATE batches SET cancelled = false, deadline = CASE WHEN deadline > now() THEN deadline END
    WHERE (batch_id, user_id) = (%(batch_id)s, %(user_id)s) AND EXISTS (SELECT FROM retried)
)
SELECT count(*) FROM retried;

-- name: next_queued_requests
SELECT batch_id, item_index, request FROM batch_items
WHERE user_id = %(user_id)s AND request IS NOT NULL
  AND (batch_id, item_index) > (%(batch_id)s, %(item_index)s)
ORDER BY batch_id, item_index LIMIT 20;
