-- Time by module, with the layers inside delegates.
--
-- A language model's repeated blocks are added up, as `layers.*.attention`.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @needs nothing
-- @question slow 3
-- @example examples/xnnpack
-- @param blocks `each` keeps repeated blocks apart. `folded` adds them up in any model.
-- @choices blocks each folded
-- @total self_time
-- @total self_time_per_run
-- @total self_device_time
-- @shown method phase module time_per_run self_time_per_run spread_time skipped_runs first_run_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method module
-- @column time_per_run Its median time in one run, with the modules inside it: the sum of their instructions' and layers' medians.
-- @column self_time_per_run The same without them. This column adds up.
-- @columns first_run_time
-- @column total_time Its time in all runs, with the modules inside it.
-- @column self_time The same without them. This column adds up.
-- @column device_time In a profile of a GPU, what its work took there, with the modules inside it.
-- @column self_device_time The same without them. This column adds up.
-- @columns cpu_only_time unit
-- @columns phase spread_time skipped_runs

INCLUDE PERFETTO MODULE executorch.blocks;
INCLUDE PERFETTO MODULE executorch.work;

WITH RECURSIVE work AS (
  SELECT
    t.*, coalesce(iif(coalesce($blocks = 'folded', m.is_language_model), f.folded_module, NULL), t.module) AS path
  FROM et_work_time AS t
  LEFT JOIN et_method_time AS m ON m.series = t.series
  LEFT JOIN et_folded_modules AS f ON f.module = t.module
), spent(
  method, phase, module, is_own, total_time, time_per_run, first_run_time, device_time, cpu_only_time, spread_time, skipped_runs
) AS (
  SELECT
    method, phase, path, 1, sum(total_time), sum(time_per_run), sum(first_run_time), sum(device_time), sum(cpu_only_time),
    sum(spread_time), max(skipped_runs)
  FROM work
  GROUP BY method, phase, path
  UNION ALL
  SELECT (SELECT method FROM et_methods), NULL, module, 1, 0, NULL, NULL, sum(duration), 0, NULL, NULL
  FROM et_device_work
  WHERE instruction_id IS NULL
  GROUP BY module
  UNION ALL
  -- Trimming every character but the dot takes the last name off a path.
  SELECT
    method, phase, rtrim(rtrim(module, replace(module, '.', '')), '.'), 0, total_time, time_per_run, first_run_time,
    device_time, cpu_only_time, spread_time, skipped_runs
  FROM spent
  WHERE module != ''
)
SELECT
  method, et_module_label(module) AS module,
  sum(time_per_run) AS time_per_run, sum(is_own * time_per_run) AS self_time_per_run, sum(first_run_time) AS first_run_time,
  sum(total_time) AS total_time, sum(is_own * total_time) AS self_time,
  sum(device_time) AS device_time, sum(is_own * device_time) AS self_device_time, sum(cpu_only_time) AS cpu_only_time,
  (SELECT time_unit FROM et_trace) AS unit, phase, sum(spread_time) AS spread_time, max(skipped_runs) AS skipped_runs
FROM spent
GROUP BY method, phase, spent.module
ORDER BY phase, coalesce(sum(spent.device_time + spent.cpu_only_time), sum(spent.time_per_run), sum(spent.total_time)) DESC, module;
