-- How much of each peak is sized by dynamic upper bounds, and the input bounds behind it.
--
-- A plan makes room for the largest shape that the export allows, so a generous bound costs memory in every run.
-- A workspace is predicted at those bounds too, and there all that is computed from a dynamic argument counts.
-- @needs nothing
-- @question peak 7
-- @example examples/decoder
-- @empty This report needs a program.
-- @columns method buffer mem_id call_step peak_live_bytes
-- @column dynamic_bytes The part of the peak that is in tensors with a dynamic shape. Empty if it is unknown.
-- @column percent That part as a share of the peak.
-- @column input_bounds Each dynamic input, with its largest shape.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  b.method, b.buffer, b.mem_id, iif(b.call_id IS NULL, NULL, b.peak_step) AS call_step, b.peak_live_bytes, d.dynamic_bytes,
  et_percent(d.dynamic_bytes, b.peak_live_bytes) AS percent, d.input_bounds
FROM et_dynamic_bounds AS d
CROSS JOIN et_buffers AS b ON b.id = d.buffer_id
ORDER BY b.id;
