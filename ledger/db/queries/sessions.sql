-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: add_session
INSERT INTO sessions (
    session_id, user_id, product, sherpa_id, playbook_id, metadata, sensitivity, mode, started_at,
    active_at, written_at)
VALUES (
    %(session_id)s, %(user_id)s, %(product)s, %(sherpa_id)s, %(playbook_id)s, %(metadata)s,
    %(sensitivity)s, %(mode)s, %(started_at)s, %(started_at)s, %(now)s);

-- name: session
SELECT * FROM sessions WHERE session_id = %(session_id)s AND user_id = %(user_id)s;

-- name: sessions
SELECT session_id, sherpa_id, playbook_id, metadata, started_at, ended_at, abandoned, summary,
       summary_method, memory_id
FROM sessions WHERE user_id = %(user_id)s AND product = %(product)s
ORDER BY started_at DESC, session_id LIMIT %(limit)s OFFSET %(offset)s;

-- name: touch_session
-- An abandoned session opens again when its user comes back. One that was ended stays so.
UPDATE sessions
SET started_at = least(started_at, %(at)s), active_at = greatest(active_at, %(at)s),
    written_at = %(now)s, ended_at = NULL, abandoned = false
WHERE session_id = %(session_id)s AND user_id = %(user_id)s AND (ended_at IS NULL OR abandoned);

-- name: session_events
SELECT event_type, payload, module_id, sensitivity, mode FROM events
WHERE session_id = %(session_id)s AND user_id = %(user_id)s
  AND coalesce(created_at > %(forgotten_until)s, true)
ORDER BY created_at, sequence;

-- name: end_session
UPDATE sessions
SET ended_at = %(ended_at)s, active_at = %(ended_at)s, abandoned = %(abandoned)s,
    summary = %(summary)s, summary_method = %(summary_method)s, memory_id = %(memory_id)s
WHERE session_id = %(session_id)s AND user_id = %(user_id)s
RETURNING *;

-- name: abandoned_sessions
SELECT session_id, user_id FROM sessions
WHERE ended_at IS NULL AND active_at < %(idle_since)s AND written_at < %(quiet_since)s
ORDER BY active_at LIMIT 100;
