-- The work of each kernel call and layer, most multiply-accumulates first, and with a dump the rates that it reached.
--
-- Dynamic shapes and attention's cache count at their bounds, and get no rate. Nor does work of under 5 microseconds.
-- The times of a language model are those of its decode.
-- @needs instructions
-- @question slow 12
-- @example examples/xnnpack
-- @total macs
-- @total moved_bytes
-- @empty This report needs a program. Convert the inputs of a trace from before 0.2.0 again.
-- @columns method step layer operator
-- @column macs The multiply-accumulates of one call of a convolution, a matrix product or attention. Empty if unknown.
-- @column moved_bytes The least that one call moves: each operand and weight read once, and each result written once.
-- @column dynamic Whether those two are upper bounds.
-- @columns time_per_run
-- @column gmacs_per_second Billions of multiply-accumulates in a second. The dump's clock must be in real time.
-- @column gbytes_per_second Billions of bytes in a second, likewise.
-- @column limited_by `arithmetic` or `memory`: whichever would take longer at the best rates in this dump.
-- @column percent_of_best Its rate of that, as a share of the best. A low one marks work that is slow for its size.
-- @columns module source pieces unit

INCLUDE PERFETTO MODULE executorch.roofline;

WITH clock AS (
  SELECT iif(time_unit = 'ns', 1, NULL) AS per_nanosecond FROM et_trace
), times AS MATERIALIZED (
  SELECT instruction_id, layer, time_per_run FROM et_whole_time WHERE is_main_phase
)
SELECT
  c.method, c.step, c.layer, c.operator, c.macs, c.moved_bytes, c.dynamic, t.time_per_run,
  round(r.macs_per_time * k.per_nanosecond, 3) AS gmacs_per_second,
  round(r.bytes_per_time * k.per_nanosecond, 3) AS gbytes_per_second, r.limited_by, r.percent_of_best, c.module, c.source,
  c.pieces, (SELECT time_unit FROM et_trace) AS unit
FROM et_compute AS c
CROSS JOIN clock AS k
LEFT JOIN times AS t ON t.instruction_id = c.instruction_id AND t.layer IS c.layer
LEFT JOIN et_rates AS r ON r.instruction_id = c.instruction_id AND r.layer IS c.layer
ORDER BY c.macs DESC NULLS LAST, c.moved_bytes DESC, c.instruction_id, c.layer;
