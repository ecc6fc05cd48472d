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
SELECT * FROM sessions WHERE user_id = %(user_id)s AND product = %(product)s
ORDER BY started_at DESC, session_id LIMIT %(limit)s OFFSET %(offset)s;

-- name: touch_session
-- An abandoned session opens again when its user comes back. One that a caller ended stays closed.
UPDATE sessions
SET started_at = least(started_at, %(at)s), active_at = greatest(active_at, %(at)s),
    written_at = %(now)s, ended_at = NULL, abandoned = false
WHERE session_id = %(session_id)s AND user_id = %(user_id)s AND (ended_at IS NULL OR abandoned);

-- name: end_session
UPDATE sessions
SET ended_at = %(ended_at)s, active_at = %(ended_at)s, abandoned = %(abandoned)s,
    summary = %(summary)s, summary_method = %(summary_method)s, memory_id = %(memory_id)s
WHERE session_id = %(session_id)s AND user_id = %(user_id)s;

-- name: abandoned_sessions
SELECT session_id, user_id FROM sessions
WHERE ended_at IS NULL AND active_at < %(idle_since)s AND written_at < %(quiet_since)s
ORDER BY active_at LIMIT 100;

-- name: rewrite_session_summary
-- Should the session go on, its next summary must not bring the old words back.
UPDATE sessions SET summary = %(summary)s, summary_method = 'edited', forgotten_until = active_at
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;

-- name: forget_session_summary
UPDATE sessions SET summary = NULL, summary_method = NULL, memory_id = NULL,
    forgotten_until = active_at
WHERE memory_id = %(memory_id)s AND user_id = %(user_id)s;
