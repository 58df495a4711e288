-- How much of each peak is sized by dynamic upper bounds, and the input bounds behind it.
-- @empty This report needs a program.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  u.method, u.mem_id, u.peak_live_bytes, d.dynamic_bytes, _et_percent(d.dynamic_bytes, u.peak_live_bytes) AS percent,
  d.input_bounds
FROM et_dynamic_bounds AS d
CROSS JOIN et_peak_usage AS u ON u.arena_id = d.arena_id
ORDER BY d.arena_id;
