-- Time by module, with the layers inside delegates.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @needs nothing
-- @question slow 3
-- @example examples/xnnpack
-- @total self_time
-- @total self_time_per_run
-- @total self_device_time
-- @shown method module time_per_run self_time_per_run first_run_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method module
-- @column time_per_run Its mean time in one run, with the modules inside it.
-- @column self_time_per_run The same without them. This column adds up.
-- @columns first_run_time
-- @column total_time Its time in all runs, with the modules inside it.
-- @column self_time The same without them. This column adds up.
-- @column device_time In a profile of a GPU, what its work took there, with the modules inside it.
-- @column self_device_time The same without them. This column adds up.
-- @columns cpu_only_time unit

INCLUDE PERFETTO MODULE executorch.work;

WITH RECURSIVE spent(method, module, is_own, total_time, time_per_run, first_run_time, device_time, cpu_only_time) AS (
  SELECT method, module, 1, sum(total_time), sum(time_per_run), sum(first_run_time), sum(device_time), sum(cpu_only_time)
  FROM et_work_time
  GROUP BY method, module
  UNION ALL
  SELECT (SELECT method FROM et_methods), module, 1, 0, NULL, NULL, sum(duration), 0
  FROM et_device_work
  WHERE instruction_id IS NULL
  GROUP BY module
  UNION ALL
  -- Trimming every character but the dot takes the last name off a path.
  SELECT
    method, rtrim(rtrim(module, replace(module, '.', '')), '.'), 0, total_time, time_per_run, first_run_time,
    device_time, cpu_only_time
  FROM spent
  WHERE module != ''
)
SELECT
  method, et_module_label(module) AS module,
  sum(time_per_run) AS time_per_run, sum(is_own * time_per_run) AS self_time_per_run, sum(first_run_time) AS first_run_time,
  sum(total_time) AS total_time, sum(is_own * total_time) AS self_time,
  sum(device_time) AS device_time, sum(is_own * device_time) AS self_device_time, sum(cpu_only_time) AS cpu_only_time,
  (SELECT time_unit FROM et_trace) AS unit
FROM spent
GROUP BY method, spent.module
ORDER BY coalesce(sum(spent.device_time + spent.cpu_only_time), sum(spent.total_time)) DESC, module;
