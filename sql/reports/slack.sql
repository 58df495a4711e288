-- Where each arena's slack is: the free ranges at its peak, largest first.
--
-- Slack is the part of an arena that is not in use even at the peak.
-- @needs nothing
-- @question better 3
-- @example examples/unet.pte
-- @total size_bytes
-- @columns method mem_id
-- @column offset The first free byte.
-- @column size_bytes How many are free from there.
-- @column cause `alignment`, `backend padding` or `unused at the peak`.
-- @column next_tensor The live tensor right above the range.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT a.method, a.mem_id, h.offset, h.size_bytes, h.cause, h.next_tensor
FROM et_holes AS h
CROSS JOIN et_arenas AS a ON a.id = h.arena_id
ORDER BY h.arena_id, h.size_bytes DESC, h.offset;
