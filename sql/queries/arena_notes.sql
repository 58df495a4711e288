-- The notes about single arenas.

SELECT method, mem_id, device, planned_bytes IS NOT NULL AS is_planned, note
FROM et_arenas
WHERE note IS NOT NULL;
