-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: add_event
WITH event AS (
    INSERT INTO events (
        event_id, user_id, product, session_id, event_type, event_category, payload, playbook_id,
        module_id, derived, sensitivity, mode, created_at)
    VALUES (
        %(event_id)s, %(user_id)s, %(product)s, %(session_id)s, %(event_type)s, %(event_category)s,
        %(payload)s, %(playbook_id)s, %(module_id)s, %(derived)s, %(sensitivity)s, %(mode)s,
        %(created_at)s)
    RETURNING event_id, user_id
)
INSERT INTO chores (user_id, event_id, kind)
SELECT user_id, event_id, kind FROM event, unnest(%(chores)s::text[]) AS kind;

-- name: is_same_event
SELECT (product, session_id, event_type) IS NOT DISTINCT FROM
       (%(product)s, %(session_id)s::uuid, %(event_type)s)
       AND (payload = %(payload)s OR payload @> '{"forgotten": true}') AS same
FROM events WHERE event_id = %(event_id)s AND user_id = %(user_id)s;

-- name: event_cursor
SELECT created_at AS before, sequence AS before_sequence FROM events
WHERE event_id = %(event_id)s AND user_id = %(user_id)s AND product = %(product)s;

-- name: latest_events
SELECT latest.* FROM unnest(%(types)s::text[]) AS wanted, LATERAL (
    SELECT event_id, event_type, event_category, session_id, payload, playbook_id, module_id,
           derived, sensitivity, mode, created_at, sequence,
           (SELECT name FROM spaces WHERE space_id = events.space_id) AS space
    FROM events
    WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = wanted
      AND (created_at, sequence) < (%(before)s, %(before_sequence)s)
    ORDER BY created_at DESC, sequence DESC LIMIT %(offset)s::bigint + %(limit)s
) AS latest
ORDER BY created_at DESC, sequence DESC LIMIT %(limit)s OFFSET %(offset)s;

-- name: count_events
SELECT count(*) FROM events
WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = ANY(%(types)s);

-- name: event_payloads
SELECT event_id, payload FROM events WHERE user_id = %(user_id)s AND event_id = ANY(%(event_ids)s);

-- name: session_events
SELECT event_id, event_type, session_id, playbook_id, module_id, payload, derived, sensitivity, mode,
       created_at
FROM events
WHERE session_id = %(session_id)s AND user_id = %(user_id)s
  AND coalesce(created_at > %(forgotten_until)s, true)
ORDER BY created_at, sequence;

-- name: event_to_notify
SELECT event_id, event_type, product, session_id, playbook_id, payload, sensitivity, mode,
       created_at
FROM events WHERE event_id = %(event_id)s AND user_id = %(user_id)s;
