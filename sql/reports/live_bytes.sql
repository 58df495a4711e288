-- Live bytes and the highest byte used, step by step.
--
-- This is the curve whose highest point is the peak.
-- @needs instructions live_bytes
-- @question peak 9
-- @example examples/unet.pte
-- @columns method mem_id
-- @column step The step. -1 is before the first instruction.
-- @column live_bytes The bytes that are in use during it.
-- @column highest_byte One past the highest byte in use.
-- @columns operator

INCLUDE PERFETTO MODULE executorch.arenas;

SELECT a.method, a.mem_id, l.step, l.live_bytes, l.highest_byte, iif(l.step = -1, '(entry)', i.operator) AS operator
FROM et_live_bytes AS l
CROSS JOIN et_arenas AS a ON a.id = l.arena_id
LEFT JOIN et_instructions AS i ON i.id = l.instruction_id
ORDER BY l.arena_id, l.step;
