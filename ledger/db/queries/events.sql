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

-- name: review_state_at
UPDATE state SET review_at = %(review_at)s WHERE user_id = %(user_id)s AND product = %(product)s;

-- name: states_to_review
SELECT user_id, product FROM state WHERE review_at <= %(now)s ORDER BY review_at LIMIT 500;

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
    ORDER BY created_at DESC, sequence DESC LIMIT %(limit)s
) AS latest
ORDER BY created_at DESC, sequence DESC LIMIT %(limit)s;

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
WITH resolutions AS MATERIALIZED (
    SELECT (payload ->> 'blocker_id')::uuid AS event_id, payload ->> 'blocker_type' AS kind,
           created_at AS at, sequence
    FROM events
    WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = 'blocker_resolved'
      AND created_at <= %(at)s
), latest AS MATERIALIZED (
    SELECT DISTINCT ON (kind) event_id, kind, at, sequence FROM (
        SELECT event_id, payload ->> 'blocker_type' AS kind, created_at AS at, sequence FROM events
        WHERE user_id = %(user_id)s AND product = %(product)s AND event_type = 'blocker_detected'
          AND created_at <= %(at)s
    ) AS blocker
    WHERE NOT EXISTS (
        SELECT FROM resolutions
        WHERE event_id = blocker.event_id AND (at, sequence) > (blocker.at, blocker.sequence))
    ORDER BY kind, at DESC, sequence DESC
)
SELECT event_id, kind, at FROM latest
WHERE NOT EXISTS (
    SELECT FROM resolutions
    WHERE event_id IS NULL AND (kind IS NULL OR kind = latest.kind)
      AND (at, sequence) > (latest.at, latest.sequence))
ORDER BY kind;

-- name: setting_of_events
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

-- name: put_playbook
INSERT INTO playbooks VALUES (%(playbook_id)s, %(definition)s)
ON CONFLICT (playbook_id) DO UPDATE SET definition = excluded.definition;

-- name: playbook
SELECT definition FROM playbooks WHERE playbook_id = %(playbook_id)s;

-- name: playbooks
SELECT definition FROM playbooks ORDER BY playbook_id;

-- name: add_artifact
INSERT INTO artifacts (
    artifact_id, user_id, product, session_id, artifact_type, title, content, created_at)
VALUES (
    %(artifact_id)s, %(user_id)s, %(product)s, %(session_id)s, %(artifact_type)s, %(title)s,
    %(content)s, %(created_at)s);

-- name: artifacts
SELECT artifact_id, session_id, artifact_type, title, created_at FROM artifacts
WHERE user_id = %(user_id)s AND product = %(product)s
ORDER BY created_at DESC, artifact_id LIMIT %(limit)s OFFSET %(offset)s;

-- name: artifact
SELECT * FROM artifacts WHERE artifact_id = %(artifact_id)s AND user_id = %(user_id)s;

-- name: delete_artifact
DELETE FROM artifacts WHERE artifact_id = %(artifact_id)s AND user_id = %(user_id)s
RETURNING artifact_id;
