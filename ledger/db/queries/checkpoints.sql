-- plan: afresh, since these tables may grow a thousandfold within one pass.

-- name: add_checkpoint
INSERT INTO checkpoints (tree_size, batch_id, note) VALUES (%(size)s, %(batch_id)s, %(note)s);

-- name: newest_checkpoint
SELECT tree_size, note, ots, tx_ref FROM checkpoints ORDER BY tree_size DESC LIMIT 1;

-- name: checkpoints_between
SELECT tree_size, note, ots, tx_ref FROM checkpoints WHERE tree_size > %(after)s AND tree_size <= %(end)s;

-- name: first_anchor
SELECT tree_size, note, ots, tx_ref FROM checkpoints WHERE tree_size >= %(size)s AND ots IS NOT NULL
ORDER BY tx_ref IS NULL, tree_size LIMIT 1;

-- name: best_anchor
SELECT tree_size, note, ots, tx_ref FROM checkpoints WHERE ots IS NOT NULL ORDER BY tx_ref IS NULL, tree_size DESC LIMIT 1;

-- name: pending_anchors
-- An anchor covers every earlier leaf, so those before the last confirmed one are not needed.
SELECT tree_size, note, ots, tx_ref FROM checkpoints
WHERE ots IS NOT NULL AND tree_size > (
    SELECT coalesce(max(tree_size), 0) FROM checkpoints WHERE ots IS NOT NULL AND tx_ref IS NOT NULL)
ORDER BY tree_size DESC LIMIT 48;

-- name: set_anchor
UPDATE checkpoints SET ots = %(ots)s, tx_ref = %(tx_ref)s
WHERE tree_size = %(tree_size)s AND tx_ref IS NULL;

-- name: set_anchor_failures
WITH earlier AS (DELETE FROM anchor_failures)
INSERT INTO anchor_failures SELECT unnest(%(messages)s::text[]);
