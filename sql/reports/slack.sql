-- Where each arena's slack is: the free ranges at its peak, largest first.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT a.method, a.mem_id, h.offset, h.size_bytes, h.cause, h.next_tensor
FROM et_holes AS h
CROSS JOIN et_arenas AS a ON a.id = h.arena_id
ORDER BY h.arena_id, h.size_bytes DESC, h.offset;
