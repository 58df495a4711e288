-- Every allocation, with its place and lifetime.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.tensors;

SELECT
  t.method, t.mem_id, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_step, t.last_step,
  t.module, t.source, t.operator, t.category, iif(t.ambiguous, 'ambiguous: may be an alias', NULL) AS note
FROM et_tensors AS t
ORDER BY t.arena_id, t.first_step, t.id;
