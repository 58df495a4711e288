-- Allocations that failed, with what was live then.
-- @needs nothing
-- @question profile 5
-- @example tests/samples/v1-snapshot.pftrace.gz
-- @columns method mem_id arena
-- @column step The moment of the failure.
-- @column requested_bytes What was asked for.
-- @column device_free_bytes What the device still had.
-- @column live_bytes What was in use.
-- @column reserved_bytes What the allocator held, in use or cached. Far above `live_bytes`, it shows fragmentation.
-- @column source The line that asked.

INCLUDE PERFETTO MODULE executorch.profile;

SELECT
  u.method, u.mem_id, u.arena, f.step, f.requested_bytes, f.device_free_bytes, f.live_bytes, f.reserved_bytes, f.source
FROM et_out_of_memory AS f
CROSS JOIN et_peak_usage AS u ON u.arena_id = f.arena_id
ORDER BY f.step;
