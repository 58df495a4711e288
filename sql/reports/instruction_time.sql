-- Time by instruction, in program order.
-- @needs nothing
-- @question slow 6
-- @example examples
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method phase step operator pieces time_per_run spread_time skipped_runs first_run_time module source
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method step operator time_per_run first_run_time calls total_time
-- @column self_time For a delegate, the time that its own events do not explain. Otherwise the same as `total_time`.
-- @columns mean_time
-- @column max_time Its longest call, or the sum of each piece's.
-- @columns device_time cpu_only_time unit module source
-- @columns phase spread_time skipped_runs pieces

INCLUDE PERFETTO MODULE executorch.work;

SELECT
  t.method, min(t.step) AS step, t.operator, sum(t.time_per_run) AS time_per_run, sum(t.first_run_time) AS first_run_time,
  max(t.calls) AS calls, sum(t.total_time) AS total_time, sum(t.self_time) AS self_time,
  sum(t.total_time) / max(t.calls) AS mean_time, sum(t.max_time) AS max_time, sum(t.device_time) AS device_time,
  sum(t.cpu_only_time) AS cpu_only_time, (SELECT time_unit FROM et_trace) AS unit, t.module, t.source, t.phase,
  sum(t.spread_time) AS spread_time, max(t.skipped_runs) AS skipped_runs, nullif(count(), 1) AS pieces
FROM et_instruction_time AS t
CROSS JOIN et_instructions AS i ON i.id = t.instruction_id
GROUP BY i.first_piece_id, t.series
ORDER BY t.phase, i.first_piece_id;
