-- Every allocation in a delegate's workspace, with its place and its lifetime in layers.
--
-- In a delegated model, these are usually a larger part of the RAM than the tensors in the arenas.
-- @needs nothing
-- @question peak 6
-- @example examples/xnnpack
-- @predicted
-- @empty This report needs a program with XNNPACK delegates of several layers.
-- @columns method
-- @column step The step of the delegate call.
-- @column name A name made from the layer that writes it, like `convolution_3`.
-- @column kind `intermediate`, or the `scratch` of one layer.
-- @column offset Its first byte in the workspace.
-- @column size_bytes What the backend reserves for it.
-- @column shape Its shape, in the backend's own order.
-- @columns dtype
-- @columns first_layer last_layer
-- @column at_peak 1 if it is live at the peak of its call.
-- @columns module source

INCLUDE PERFETTO MODULE executorch.buffers;

SELECT
  t.method, w.step, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_layer, t.last_layer,
  w.peak_layer BETWEEN t.first_layer AND t.last_layer AS at_peak, t.module, t.source
FROM et_allocations AS t
CROSS JOIN et_workspaces AS w ON w.instruction_id = t.call_id
WHERE t.buffer = 'workspace'
ORDER BY t.id;
