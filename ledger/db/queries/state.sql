-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: lock_state
INSERT INTO state (user_id, product) VALUES (%(user_id)s, %(product)s)
ON CONFLICT (user_id, product) DO UPDATE SET product = excluded.product
RETURNING engagement_level, readiness_level, risk_level, review_at;

-- name: save_state
UPDATE state
SET active_goal = %(active_goal)s, current_stage = %(current_stage)s,
    progress_score = %(progress_score)s, engagement_level = %(engagement_level)s,
    readiness_level = %(readiness_level)s, risk_level = %(risk_level)s,
    next_best_action = %(next_best_action)s, next_best_action_payload = %(next_best_action_payload)s,
    last_event_id = %(last_event_id)s, review_at = %(review_at)s,
    updated_at = CASE
        WHEN (last_event_id, active_goal, progress_score, next_best_action,
              engagement_level, readiness_level, risk_level) IS DISTINCT FROM
             (%(last_event_id)s, %(active_goal)s, %(progress_score)s, %(next_best_action)s,
              %(engagement_level)s, %(readiness_level)s, %(risk_level)s)
        THEN %(at)s ELSE updated_at END
WHERE user_id = %(user_id)s AND product = %(product)s
RETURNING updated_at;

-- name: has_state
SELECT FROM state WHERE user_id = %(user_id)s AND product = %(product)s;

-- name: active_products
SELECT product FROM state, LATERAL (
    SELECT max(latest.created_at) AS active_at FROM unnest(%(types)s::text[]) AS wanted, LATERAL (
        SELECT created_at FROM events
        WHERE user_id = state.user_id AND product = state.product AND event_type = wanted
        ORDER BY created_at DESC LIMIT 1
    ) AS latest
) AS activity
WHERE user_id = %(user_id)s AND active_at IS NOT NULL ORDER BY active_at DESC;

-- name: review_state_at
UPDATE state SET review_at = %(review_at)s WHERE user_id = %(user_id)s AND product = %(product)s;

-- name: states_to_review
SELECT user_id, product FROM state WHERE review_at <= %(now)s ORDER BY review_at LIMIT 500;

-- name: latest_of_each_type
SELECT latest.* FROM unnest(%(types)s::text[]) AS wanted, LATERAL (
    SELECT event_id, event_type AS kind, created_at AS at, sequence, sensitivity,
           CASE event_type WHEN 'user_goal_declared' THEN payload ->> 'goal_text' END AS goal
    FROM events
    WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = wanted
      AND created_at <= %(at)s
    ORDER BY created_at DESC, sequence DESC LIMIT 1
) AS latest
ORDER BY at DESC, sequence DESC;

-- name: open_blockers
-- Of each type, the latest blocker that no later event resolves by its id, by its type or outright.
-- Ids are matched by sorting, since a join would be quadratic while the statistics are stale.
WITH mentions AS MATERIALIZED (
    SELECT event_type = 'blocker_detected' AS opens, payload ->> 'blocker_type' AS kind,
           CASE event_type WHEN 'blocker_detected' THEN event_id
                           ELSE (payload ->> 'blocker_id')::uuid END AS event_id,
           created_at AS at, sequence
    FROM events
    WHERE user_id = %(user_id)s AND product = %(product)s AND created_at <= %(at)s
      AND event_type IN ('blocker_detected', 'blocker_resolved')
), latest AS MATERIALIZED (
    SELECT DISTINCT ON (kind) * FROM (
        SELECT DISTINCT ON (event_id) * FROM mentions WHERE event_id IS NOT NULL
        ORDER BY event_id, at DESC, sequence DESC
    ) AS last_mention
    WHERE opens ORDER BY kind, at DESC, sequence DESC
)
SELECT event_id, kind, at FROM latest
WHERE NOT EXISTS (
    SELECT FROM mentions
    WHERE event_id IS NULL AND (kind IS NULL OR kind = latest.kind)
      AND (at, sequence) > (latest.at, latest.sequence))
ORDER BY kind;

-- name: playbook_and_session_times
SELECT
    (SELECT playbook_id FROM events
     WHERE user_id = %(user_id)s AND product = %(product)s AND playbook_id IS NOT NULL
       AND created_at <= %(at)s
     ORDER BY created_at DESC, sequence DESC LIMIT 1) AS playbook_id,
    (SELECT least(active_at, %(at)s) FROM sessions
     WHERE user_id = %(user_id)s AND product = %(product)s AND active_at >= %(week_ago)s
       AND least(active_at, %(at)s) - started_at > %(long_session)s
     ORDER BY active_at DESC LIMIT 1) AS long_session_at,
    (SELECT min(started_at) FROM (
        SELECT started_at FROM sessions
        WHERE user_id = %(user_id)s AND product = %(product)s AND started_at <= %(at)s
        ORDER BY started_at DESC LIMIT 2) AS last_two) AS last_sessions_began_at;

-- name: completed_modules
SELECT wanted AS module_id FROM unnest(%(modules)s::text[]) AS wanted, LATERAL (
    SELECT FROM events
    WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = 'module_completed'
      AND module_id = wanted AND coalesce(playbook_id = %(playbook_id)s, true)
      AND (created_at <= %(at)s) IS TRUE
    LIMIT 1
) AS completion;
