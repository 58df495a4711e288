-- Live tensors that share bytes, and tensors that leave their arena. No rows means a sound plan.

INCLUDE PERFETTO MODULE executorch.conflicts;

SELECT
  c.method, c.mem_id, c.step, c.severity, c.overlap_bytes,
  t.name AS tensor, t.offset AS tensor_offset, t.size_bytes AS tensor_bytes, t.last_step AS tensor_last_step,
  o.name AS other_tensor, o.offset AS other_offset, o.size_bytes AS other_bytes, c.problem,
  t.source AS tensor_source, o.source AS other_source
FROM et_conflicts AS c
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
LEFT JOIN et_tensors AS o ON o.id = c.other_tensor_id
ORDER BY c.arena_id, c.step, t.id;
