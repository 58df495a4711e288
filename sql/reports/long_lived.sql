-- Large tensors that stay live for long, by size times steps.
--
-- A skip connection is the usual case. State is left out, since it is always live.
-- @needs tensors
-- @question peak 8
-- @example examples/unet.pte examples/unet.etrecord
-- @columns method buffer mem_id name
-- @column size_bytes Its size.
-- @column steps For how many steps it is live. In a workspace, each layer is one.
-- @columns first_step last_step first_layer last_layer
-- @column at_peak 1 if it adds to the peak.
-- @columns shape module source

INCLUDE PERFETTO MODULE executorch.buffers;

SELECT
  method, buffer, mem_id, name, size_bytes, coalesce(last_layer - first_layer, last_step - first_step) + 1 AS steps,
  first_step, last_step, first_layer, last_layer, at_peak, shape, module, source
FROM et_allocations
WHERE kind != 'state' AND steps > 2
ORDER BY buffer_id, 1.0 * size_bytes * steps DESC, id;
