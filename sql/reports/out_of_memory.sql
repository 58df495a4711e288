-- Allocations that failed, with what was live then.
-- @question profile 5
-- @example tests/samples/v1-snapshot.pftrace.gz
-- @columns method mem_id arena
-- @column step The moment of the failure.
-- @column requested_bytes What was asked for.
-- @column device_free_bytes What the device still had.
-- @column live_bytes What was in use.
-- @column source The line that asked.

INCLUDE PERFETTO MODULE executorch.profile;

SELECT
  u.method, u.mem_id, u.arena, o.step, o.requested_bytes, o.device_free_bytes,
  (
    SELECT l.live_bytes FROM et_live_bytes AS l
    WHERE l.arena_id = u.arena_id AND l.step <= o.step
    ORDER BY l.step DESC LIMIT 1
  ) AS live_bytes,
  o.source
FROM et_out_of_memory AS o
CROSS JOIN et_peak_usage AS u ON u.mem_id = o.mem_id
ORDER BY o.step;
