-- Every allocation, with its place and lifetime.
--
-- A view, or a result that is computed in place, has no row of its own.
-- @needs tensors
-- @question peak 10
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method mem_id name kind category offset
-- @column size_bytes Its size.
-- @columns shape dtype first_step last_step
-- @column operator The operator that made it.
-- @columns module source
-- @column note Says so where the file leaves open that the tensor is another name for a second one.

INCLUDE PERFETTO MODULE executorch.tensors;

SELECT
  t.method, t.mem_id, t.name, t.kind, t.category, t.offset, t.size_bytes, t.shape, t.dtype, t.first_step, t.last_step,
  t.operator, t.module, t.source, iif(t.ambiguous, 'ambiguous: may be an alias', NULL) AS note
FROM et_tensors AS t
ORDER BY t.arena_id, t.first_step, t.id;
