-- Each delegate call whose workspace holds anything, largest first.

SELECT w.*, l.module AS peak_module, l.source AS peak_source, count() OVER () AS calls
FROM et_workspaces AS w
LEFT JOIN et_layers AS l ON l.instruction_id = w.instruction_id AND l.layer = w.peak_layer
WHERE w.peak_live_bytes > 0
ORDER BY w.workspace_bytes DESC, w.instruction_id;
