-- The planned arenas that are a large enough part of the RAM for a finding, method by method.
-- The search of a longer method would take more time than all the rest of a summary. `headroom` runs it.

SELECT a.arena_id, a.method, a.mem_id, a.planned_bytes
FROM et_notable_arenas AS a
CROSS JOIN et_methods AS m ON m.method = a.method
WHERE m.last_step < 5000
ORDER BY a.arena_id;
