-- The tensors that are live at each arena's peak, largest first.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_step, t.last_step,
  t.module, t.source, t.operator, p.category, iif(t.ambiguous, 'ambiguous: may be an alias', NULL) AS note
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
ORDER BY t.arena_id, t.size_bytes DESC, t.id;
