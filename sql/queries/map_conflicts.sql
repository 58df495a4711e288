-- Where a map marks each conflict: on the bytes that two tensors share while both are live,
-- or on the end of the one tensor that it concerns. Errors come first.

SELECT
  -- The caller reads the outputs one step past the last, which is off the map.
  min(c.step, m.last_step) AS first_step,
  max(min(c.step, m.last_step), min(t.last_step, coalesce(o.last_step, t.last_step))) AS last_step,
  iif(o.id IS NULL, t.offset + t.size_bytes - c.overlap_bytes, max(t.offset, o.offset)) AS y,
  c.overlap_bytes AS size_bytes,
  c.step,
  c.problem,
  c.severity = 'error' AS is_error,
  c.tensor_id,
  c.other_tensor_id,
  b.id AS buffer_id
FROM et_conflicts AS c
CROSS JOIN et_buffers AS b ON b.arena_id = c.arena_id
CROSS JOIN et_methods AS m ON m.method = c.method
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
LEFT JOIN et_tensors AS o ON o.id = c.other_tensor_id
ORDER BY is_error DESC, c.step, t.id;
