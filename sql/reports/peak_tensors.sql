-- The tensors that are live at each buffer's peak, largest first.
--
-- These are the tensors to shrink if an arena or a workspace is to get smaller. A workspace that several calls share is
-- shown at its fullest call, whose step is first_step.
-- @needs nothing
-- @question peak 1
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method buffer mem_id name kind category offset
-- @column size_bytes Its size.
-- @columns shape dtype first_step last_step first_layer last_layer
-- @column operator The operator that made it.
-- @columns module source
-- @column note Says so where the file leaves open that the tensor is another name for a second one.

INCLUDE PERFETTO MODULE executorch.buffers;

SELECT
  method, buffer, mem_id, name, kind, category, a.offset, size_bytes, shape, dtype, first_step, last_step, first_layer,
  last_layer, operator, module, source, iif(ambiguous, 'ambiguous: may be an alias', NULL) AS note
FROM et_allocations AS a
WHERE at_peak
ORDER BY buffer_id, size_bytes DESC, id;
