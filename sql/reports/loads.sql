-- Each load of a method, what backends timed during it, and anything else recorded outside a delegate or a kernel.
--
-- Rows nest, so their durations do not add up: Program::load_method holds Method::init, which holds the backends' rows.
-- @needs nothing
-- @question slow 10
-- @example examples/xnnpack
-- @empty This report needs an ETDump.
-- @column block The block of the dump, from 0.
-- @column name What the runtime or the backend calls the span.
-- @column start When it began, on the dump's clock.
-- @column duration How long it took.
-- @columns unit

INCLUDE PERFETTO MODULE executorch.runs;

SELECT block, name, ts AS start, duration, (SELECT time_unit FROM et_trace) AS unit
FROM et_runtime_spans
ORDER BY block, ts, duration DESC;
