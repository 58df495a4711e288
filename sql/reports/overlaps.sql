-- Where the plan makes a read find the wrong bytes, or leaves its arena. No rows means a sound plan.
--
-- An error is wrong on some path. A warning is one that the input cannot settle.

INCLUDE PERFETTO MODULE executorch.conflicts;

SELECT
  c.method, c.mem_id, c.step, c.severity, c.overlap_bytes,
  t.name AS tensor, t.offset AS tensor_offset, t.size_bytes AS tensor_bytes, t.last_step AS tensor_last_step,
  o.name AS other_tensor, o.offset AS other_offset, o.size_bytes AS other_bytes, c.problem,
  t.source AS tensor_source, o.source AS other_source, c.kind, c.read_step, c.effect, c.remedy
FROM et_conflicts AS c
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
LEFT JOIN et_tensors AS o ON o.id = c.other_tensor_id
ORDER BY c.arena_id, c.step, t.id;
