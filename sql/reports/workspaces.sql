-- Each delegate call's workspace, and the most of it that is ever live.
--
-- Calls that share one workspace need only the largest.
-- @predicted
-- @empty This report needs a program with XNNPACK delegates.

INCLUDE PERFETTO MODULE executorch.workspaces;

SELECT method, step, backend, workspace_bytes, peak_live_bytes, peak_layer, peak_operator
FROM et_workspaces
ORDER BY workspace_bytes DESC, instruction_id;
