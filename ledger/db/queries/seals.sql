-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: lock_seals
SELECT pg_advisory_xact_lock(hashtext('deck.seals'));

-- name: unsealed
SELECT position, run_id::text, trace_id, user_id, steps,
       (SELECT true FROM seals WHERE run_id = audits.run_id) AS is_sealed
FROM audits WHERE awaits_seal AND position > %(after)s ORDER BY position LIMIT %(limit)s;

-- name: mark_sealed
UPDATE audits SET awaits_seal = false WHERE position = ANY(%(positions)s::bigint[]);

-- name: sealed_forms
SELECT form.* FROM unnest(%(run_ids)s::uuid[]) AS wanted (run),
LATERAL (SELECT * FROM sealed_form_1 WHERE of_run = run ORDER BY step_index OFFSET 0) AS form;

-- name: add_seals
-- A list of nothing but nulls has no binary form, so those that may be one travel as text.
INSERT INTO seals (batch_id, first_leaf, user_id, hashes, tags, run_id, trace_id, step_ids,
                   personal_hashes, salt, tombstone)
SELECT %(batch_id)s, * FROM unnest(
    %(first_leaf)b::bigint[], %(user_id)b::uuid[], %(hashes)b::bytea[], %(tags)b::bytea[],
    %(run_id)t::uuid[], %(trace_id)t::uuid[], %(step_ids)t::bytea[], %(personal_hashes)t::bytea[],
    %(salt)t::bytea[], %(tombstone)t::text[]);

-- name: add_subtrees
INSERT INTO subtrees
SELECT * FROM unnest(%(firsts)s::bigint[], %(ends)s::bigint[], %(hashes)b::bytea[]);

-- name: add_checkpoint
INSERT INTO checkpoints (tree_size, batch_id, note) VALUES (%(size)s, %(batch_id)s, %(note)s);

-- name: newest_checkpoint
SELECT * FROM checkpoints ORDER BY tree_size DESC LIMIT 1;

-- name: subtree
SELECT hash FROM subtrees WHERE (end_leaf, first_leaf) = (%(end)s, %(first)s);

-- name: leaf_hashes
SELECT first_leaf, hashes FROM seals
WHERE first_leaf >= (SELECT max(first_leaf) FROM seals WHERE first_leaf <= %(first)s::bigint)
  AND first_leaf < %(end)s::bigint
ORDER BY first_leaf;

-- name: seals_after
SELECT first_leaf, hashes, tags, run_id::text, trace_id::text, step_ids, personal_hashes, salt,
       tombstone, length(hashes) / 32 AS steps,
       (SELECT tombstone FROM seals AS later WHERE first_leaf = seals.tombstone_leaf) AS erased_by
FROM seals WHERE first_leaf > %(after)s ORDER BY first_leaf LIMIT %(limit)s;

-- name: unannounced_steps
-- Only someone who went round the triggers can have added these.
SELECT step.* FROM (
    SELECT DISTINCT run_id AS run FROM steps
    WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s) OFFSET 0
) AS request,
LATERAL (SELECT trace_id::text, step_id::text FROM steps WHERE run_id = run OFFSET 0) AS step
WHERE (SELECT true FROM audits WHERE run_id = run LIMIT 1) IS NULL
LIMIT %(limit)s;

-- name: shortened_requests
SELECT trace_id::text, run_id::text FROM audits,
LATERAL (SELECT count(*) AS remaining FROM steps WHERE run_id = audits.run_id) AS counted
WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s) AND remaining < steps
  AND remaining >= coalesce((SELECT length(hashes) / 32 FROM seals WHERE run_id = audits.run_id), 0)
LIMIT %(limit)s;

-- name: shortened_traces
-- Traces that lost steps before an audit counted them. Losses since then are found by request.
SELECT trace_id::text FROM (
    SELECT trace_id, user_id, sum(greatest(steps - remaining, 0)) AS lost_since_audit FROM audits,
    LATERAL (SELECT count(*) AS remaining FROM steps WHERE run_id = audits.run_id) AS counted
    WHERE run_id >= %(start)s AND (%(end)s::uuid IS NULL OR run_id < %(end)s)
    GROUP BY trace_id, user_id
) AS named
WHERE (SELECT step_count FROM traces WHERE (trace_id, user_id) = (named.trace_id, named.user_id))
    > (SELECT count(*) FROM steps WHERE (trace_id, user_id) = (named.trace_id, named.user_id))
      + lost_since_audit
LIMIT %(limit)s;

-- name: run_after_steps
SELECT run_id FROM steps WHERE run_id > %(start)s ORDER BY run_id OFFSET %(steps)s LIMIT 1;

-- name: checkpoints_between
SELECT tree_size, note FROM checkpoints WHERE tree_size > %(after)s AND tree_size <= %(end)s;

-- name: subtrees_between
SELECT first_leaf, end_leaf, hash FROM subtrees WHERE end_leaf > %(after)s AND end_leaf <= %(end)s;

-- name: seals_of_trace
SELECT first_leaf, run_id::text, personal_hashes, salt, tombstone_leaf,
       (SELECT tombstone FROM seals AS later WHERE first_leaf = seals.tombstone_leaf) AS erased_by,
       length(hashes) / 32 AS steps
FROM seals
WHERE run_id = ANY(ARRAY(
    SELECT run_id FROM steps WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)
    UNION SELECT run_id FROM seals WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)))
ORDER BY first_leaf;

-- name: first_anchor
SELECT * FROM checkpoints WHERE tree_size >= %(size)s AND ots IS NOT NULL
ORDER BY tx_ref IS NULL, tree_size LIMIT 1;

-- name: best_anchor
SELECT * FROM checkpoints WHERE ots IS NOT NULL ORDER BY tx_ref IS NULL, tree_size DESC LIMIT 1;

-- name: pending_anchors
-- An anchor covers every earlier leaf, so those before the last confirmed one are not needed.
SELECT * FROM checkpoints
WHERE ots IS NOT NULL AND tree_size > (
    SELECT coalesce(max(tree_size), 0) FROM checkpoints WHERE ots IS NOT NULL AND tx_ref IS NOT NULL)
ORDER BY tree_size DESC LIMIT 48;

-- name: set_anchor
UPDATE checkpoints SET ots = %(ots)s, tx_ref = %(tx_ref)s
WHERE tree_size = %(tree_size)s AND tx_ref IS NULL;
