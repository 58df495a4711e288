-- Time by layer inside the delegates, slowest first.
-- @needs nothing
-- @question slow 5
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method phase step layer operator pieces time_per_run running_time spread_time skipped_runs first_run_time module source
-- @shown_by time_per_run
-- @empty This report needs a program that calls XNNPACK or Vulkan, and an ETDump with that backend's events.
-- @columns method
-- @column step The step of the delegate call.
-- @columns layer operator time_per_run first_run_time calls total_time unit module source
-- @columns phase spread_time skipped_runs
-- @column running_time With a system trace, the median of how long the calling thread was on a core during it.
-- @columns pieces

INCLUDE PERFETTO MODULE executorch.system_work;
INCLUDE PERFETTO MODULE executorch.work;

SELECT
  l.method, l.step, l.layer, l.operator, sum(t.time_per_run) AS time_per_run, sum(t.first_run_time) AS first_run_time,
  max(t.calls) AS calls, sum(t.total_time) AS total_time, (SELECT time_unit FROM et_trace) AS unit, l.module, l.source, t.phase,
  sum(t.spread_time) AS spread_time, max(t.skipped_runs) AS skipped_runs, sum(r.running_time) AS running_time,
  nullif(count(), 1) AS pieces
FROM et_work_time AS t
CROSS JOIN et_layers AS l ON l.instruction_id = t.first_piece_id AND l.layer = t.first_piece_layer
LEFT JOIN et_typical_running_time AS r ON r.instruction_id = t.instruction_id AND r.layer = t.layer AND r.series = t.series
GROUP BY l.instruction_id, l.layer, t.series
ORDER BY t.phase, sum(t.time_per_run) DESC, l.instruction_id, l.layer;
