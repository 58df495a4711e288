-- What is still held after each training step, and how that grows.
-- @empty This report needs a PyTorch profile with profiler or optimizer steps.

INCLUDE PERFETTO MODULE executorch.profile;

SELECT u.method, u.mem_id, u.arena, s.period, s.peak_bytes, s.held_bytes, s.growth_bytes, u.note
FROM et_step_memory AS s
CROSS JOIN et_peak_usage AS u ON u.arena_id = s.arena_id
ORDER BY s.arena_id, s.last_step;
