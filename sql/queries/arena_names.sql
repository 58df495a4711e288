-- What a budget may call each arena.

SELECT mem_id, coalesce(name, '') AS name, iif(planned_bytes IS NULL, device, NULL) AS profiled_device
FROM et_arenas;
