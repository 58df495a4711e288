-- Every allocation in a delegate's workspace, with its place and its lifetime in layers.
--
-- In a delegated model, these are usually a larger part of the RAM than the tensors in the arenas.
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
-- @column first_layer The layer that makes it.
-- @column last_layer The last layer that needs it.
-- @column at_peak 1 if it is live at the peak of its workspace.
-- @columns module source

INCLUDE PERFETTO MODULE executorch.layers;
INCLUDE PERFETTO MODULE executorch.workspaces;

SELECT
  t.method, t.step, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_layer, t.last_layer,
  w.peak_layer BETWEEN t.first_layer AND t.last_layer AS at_peak, l.module, l.source
FROM et_workspace_tensors AS t
CROSS JOIN et_workspaces AS w ON w.instruction_id = t.instruction_id
LEFT JOIN et_layers AS l ON l.instruction_id = t.instruction_id AND l.layer = t.first_layer
ORDER BY t.instruction_id, t.first_layer, t.offset;
