-- The live bytes of every workspace, in the order of its layers.

SELECT instruction_id, live_bytes
FROM et_workspace_live_bytes
ORDER BY instruction_id, layer;
