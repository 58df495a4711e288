-- The tensors that are live at each arena's peak, largest first.
--
-- These are the tensors to shrink if the arena is to get smaller.
-- @question peak 1
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method mem_id name kind offset
-- @column size_bytes Its size.
-- @columns shape dtype first_step last_step module source
-- @column operator The operator that made it.
-- @columns category
-- @column note Says so where the file leaves open that the tensor is another name for a second one.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_step, t.last_step,
  t.module, t.source, t.operator, p.category, iif(t.ambiguous, 'ambiguous: may be an alias', NULL) AS note
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
ORDER BY t.arena_id, t.size_bytes DESC, t.id;
