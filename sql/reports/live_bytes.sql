-- Live bytes and the highest byte used, step by step.

INCLUDE PERFETTO MODULE executorch.arenas;

SELECT a.method, a.mem_id, l.step, l.live_bytes, l.highest_byte, iif(l.step = -1, '(entry)', i.operator) AS operator
FROM et_live_bytes AS l
CROSS JOIN et_arenas AS a ON a.id = l.arena_id
LEFT JOIN et_instructions AS i ON i.id = l.instruction_id
ORDER BY l.arena_id, l.step;
