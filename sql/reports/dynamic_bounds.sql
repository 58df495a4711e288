-- How much of each peak is sized by dynamic upper bounds, and the input bounds behind it.
--
-- A plan makes room for the largest shape that the export allows, so a generous bound costs memory in every run.
-- @question peak 7
-- @example examples/decoder
-- @empty This report needs a program.
-- @columns method mem_id peak_live_bytes
-- @column dynamic_bytes The part of the peak that is in tensors with a dynamic shape.
-- @column percent That part as a share of the peak.
-- @column input_bounds Each dynamic input, with its largest shape.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  u.method, u.mem_id, u.peak_live_bytes, d.dynamic_bytes, _et_percent(d.dynamic_bytes, u.peak_live_bytes) AS percent,
  d.input_bounds
FROM et_dynamic_bounds AS d
CROSS JOIN et_peak_usage AS u ON u.arena_id = d.arena_id
ORDER BY d.arena_id;
