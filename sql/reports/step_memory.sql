-- What is still held after each training step, and how that grows.
--
-- Memory that grows in every step after the first is a leak.
-- @needs nothing
-- @question profile 2
-- @example tests/samples/v1-profile.pftrace.gz
-- @empty This report needs a PyTorch profile with profiler or optimizer steps.
-- @columns method mem_id arena
-- @column period The step, like `ProfilerStep#3`.
-- @column peak_bytes The most that was live during it.
-- @column held_bytes What was still live when it ended.
-- @column growth_bytes That, less what was live when it began.
-- @column note Why the figures may be too low.

INCLUDE PERFETTO MODULE executorch.profile;

SELECT u.method, u.mem_id, u.arena, s.period, s.peak_bytes, s.held_bytes, s.growth_bytes, u.note
FROM et_step_memory AS s
CROSS JOIN et_peak_usage AS u ON u.arena_id = s.arena_id
ORDER BY s.arena_id, s.last_step;
