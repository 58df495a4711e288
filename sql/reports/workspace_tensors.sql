-- Every allocation in a delegate's workspace, with its place and its lifetime in layers.
--
-- at_peak is 1 for those that are live at their call's peak.
-- @predicted
-- @empty This report needs a program with XNNPACK delegates of several layers.

INCLUDE PERFETTO MODULE executorch.workspaces;

SELECT
  t.method, t.step, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype, t.first_layer, t.last_layer,
  w.peak_layer BETWEEN t.first_layer AND t.last_layer AS at_peak
FROM et_workspace_tensors AS t
CROSS JOIN et_workspaces AS w ON w.instruction_id = t.instruction_id
ORDER BY t.instruction_id, t.first_layer, t.offset;
