-- The delegate call with the largest workspace.

SELECT *, count() OVER () AS calls
FROM et_workspaces
WHERE peak_live_bytes > 0
ORDER BY workspace_bytes DESC, instruction_id
LIMIT 1;
