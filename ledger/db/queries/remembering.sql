-- plan: afresh, since one kept from when the tables were small would scan them.

-- name: transcribed_audio
SELECT input_ref AS ref, input_hash AS sha256 FROM whole_steps
WHERE output_ref = %(transcript_ref)s AND user_id = %(user_id)s
  AND module_name = 'ASR_ENGINE' AND step_type = 'COMPLETE';

-- name: item_to_remember
SELECT item.name, item.trace_id, item.module_name, item.output_ref, steps.input_ref
FROM chores JOIN batch_items AS item USING (batch_id, user_id, item_index)
JOIN whole_steps AS steps USING (trace_id, user_id, output_ref)
WHERE chore_id = %(chore_id)s AND step_type = 'COMPLETE';
