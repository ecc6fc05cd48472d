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
-- OFFSET 0 stops the planner from turning these index lookups into a scan of the table.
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

-- name: subtree
SELECT hash FROM subtrees WHERE (end_leaf, first_leaf) = (%(end)s, %(first)s);

-- name: leaf_hashes
SELECT first_leaf, hashes FROM seals
WHERE first_leaf >= (SELECT max(first_leaf) FROM seals WHERE first_leaf <= %(first)s::bigint)
  AND first_leaf < %(end)s::bigint
ORDER BY first_leaf;

-- name: seals_after
SELECT first_leaf, hashes, tags, run_id::text, trace_id::text, step_ids, personal_hashes, salt,
       tombstone, tombstone_leaf,
       (SELECT tombstone FROM seals AS later WHERE first_leaf = seals.tombstone_leaf) AS erased_by
FROM seals WHERE first_leaf > %(after)s ORDER BY first_leaf LIMIT %(limit)s;

-- name: subtrees_between
SELECT first_leaf, end_leaf, hash FROM subtrees WHERE end_leaf > %(after)s AND end_leaf <= %(end)s;

-- name: seals_of_runs
SELECT seal.* FROM unnest(%(run_ids)s::uuid[]) AS wanted (run), LATERAL (
    SELECT first_leaf, hashes, tags, run_id::text, trace_id::text, step_ids, personal_hashes, salt,
           tombstone, tombstone_leaf,
           (SELECT tombstone FROM seals AS later WHERE first_leaf = seals.tombstone_leaf) AS erased_by
    FROM seals WHERE run_id = run OFFSET 0
) AS seal
ORDER BY first_leaf;

-- name: runs_of_trace
SELECT (SELECT step_count FROM traces WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)),
       ARRAY(
           SELECT run_id FROM steps WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)
           UNION SELECT run_id FROM seals WHERE (trace_id, user_id) = (%(trace_id)s, %(user_id)s)
       ) AS run_ids;

-- name: seals_of_stand_in
SELECT first_leaf, run_id::text FROM seals
WHERE user_id = %(user_id)s AND run_id IS NOT NULL AND first_leaf > %(after)s
ORDER BY first_leaf LIMIT 1000;

-- name: link_tombstones
UPDATE seals SET tombstone_leaf = %(first_tombstone)s + place - 1
FROM unnest(%(leaves)s::bigint[]) WITH ORDINALITY AS erased (leaf, place)
WHERE first_leaf = leaf;
