-- name: lock_setup
SELECT pg_advisory_xact_lock(hashtext('deck.setup'));
