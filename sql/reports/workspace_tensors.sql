-- Every allocation in a delegate's workspace, with its place and its lifetime in layers.
--
-- at_peak is 1 for those that are live at their call's peak. module and source are those of the layer that makes it.
-- @predicted
-- @empty This report needs a program with XNNPACK delegates of several layers.

INCLUDE PERFETTO MODULE executorch.layers;
INCLUDE PERFETTO MODULE executorch.workspaces;

SELECT
  t.method, t.step, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_layer, t.last_layer,
  w.peak_layer BETWEEN t.first_layer AND t.last_layer AS at_peak, l.module, l.source
FROM et_workspace_tensors AS t
CROSS JOIN et_workspaces AS w ON w.instruction_id = t.instruction_id
LEFT JOIN et_layers AS l ON l.instruction_id = t.instruction_id AND l.layer = t.first_layer
ORDER BY t.instruction_id, t.first_layer, t.offset;
