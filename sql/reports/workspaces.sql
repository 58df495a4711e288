-- Each delegate call's workspace, and the most of it that is ever live.
--
-- A workspace is to a delegate what an arena is to the runtime: the buffer for the results of its layers. Calls that
-- share one workspace need only the largest.
-- @needs nothing
-- @question fit 4
-- @example examples/xnnpack/classifier.pte
-- @predicted
-- @empty This report needs a program with XNNPACK delegates.
-- @columns method step
-- @column backend The backend that runs the call.
-- @column workspace_bytes The size of the workspace, if the call had one to itself.
-- @columns peak_live_bytes
-- @column peak_layer The first layer that reaches the peak.
-- @column peak_operator That layer's operator.

INCLUDE PERFETTO MODULE executorch.workspaces;

SELECT method, step, backend, workspace_bytes, peak_live_bytes, peak_layer, peak_operator
FROM et_workspaces
ORDER BY workspace_bytes DESC, instruction_id;
