-- The notes about the trace as a whole, and then those about single arenas.

SELECT note FROM et_notes
UNION ALL
SELECT iif(planned_bytes IS NULL, coalesce(device, 'arena ' || mem_id), method || ', arena ' || mem_id) || ': ' || note
FROM et_arenas
WHERE note IS NOT NULL;
