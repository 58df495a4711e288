-- Time by instruction, in program order.
-- @question slow 6
-- @example examples
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method step operator time_per_run first_run_time module source
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method step operator calls total_time
-- @column self_time For a delegate, the time that its own events do not explain. Otherwise the same as `total_time`.
-- @columns mean_time
-- @column max_time Its longest call.
-- @columns unit module source time_per_run first_run_time device_time cpu_only_time

INCLUDE PERFETTO MODULE executorch.devices;
INCLUDE PERFETTO MODULE executorch.work;

SELECT
  t.method, t.step, t.operator, t.calls, t.total_time, t.self_time, t.total_time / t.calls AS mean_time, t.max_time,
  (SELECT time_unit FROM et_trace) AS unit, t.module, t.source, r.time_per_run, r.first_run_time,
  d.device_time, d.cpu_only_time
FROM et_instruction_time AS t
CROSS JOIN _et_instruction_run_time AS r ON r.instruction_id = t.instruction_id
LEFT JOIN et_device_calls AS d ON d.instruction_id = t.instruction_id
ORDER BY t.instruction_id;
