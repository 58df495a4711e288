-- Time by instruction, in program order.
-- @needs nothing
-- @question slow 6
-- @example examples
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method phase step operator time_per_run spread_time skipped_runs first_run_time module source
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method step operator time_per_run first_run_time calls total_time
-- @column self_time For a delegate, the time that its own events do not explain. Otherwise the same as `total_time`.
-- @columns mean_time
-- @column max_time Its longest call.
-- @columns device_time cpu_only_time unit module source
-- @columns phase spread_time skipped_runs

INCLUDE PERFETTO MODULE executorch.work;

SELECT
  method, step, operator, time_per_run, first_run_time, calls, total_time, self_time, total_time / calls AS mean_time,
  max_time, device_time, cpu_only_time, (SELECT time_unit FROM et_trace) AS unit, module, source,
  phase, spread_time, skipped_runs
FROM et_instruction_time
ORDER BY phase, instruction_id;
