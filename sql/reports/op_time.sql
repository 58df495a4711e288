-- Time by operator, with each backend's delegate calls as one.
--
-- Jumps and moves are not operators; instruction_time and time_split count them.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @question slow 4
-- @example examples
-- @total calls
-- @total total_time
-- @total self_time
-- @total calls_per_run
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method operator calls_per_run time_per_run first_run_time p50_time p90_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method operator calls total_time
-- @column self_time For a delegate, the time that its own events do not explain. Otherwise the same as `total_time`.
-- @column p50_time The median of its single calls, by nearest rank.
-- @column p90_time The time that nine calls in ten stay within.
-- @columns unit
-- @column kernel_time The part of `total_time` inside the kernel itself.
-- @column calls_per_run How often it runs in one run.
-- @columns time_per_run first_run_time device_time cpu_only_time

INCLUDE PERFETTO MODULE executorch.devices;
INCLUDE PERFETTO MODULE executorch.work;

WITH operators AS MATERIALIZED (
  SELECT
    min(t.instruction_id) OVER (PARTITION BY t.method, t.operator) AS operator_id, t.*,
    r.calls_per_run, r.time_per_run, r.first_run_time, d.device_time, d.cpu_only_time
  FROM et_instruction_time AS t
  CROSS JOIN _et_instruction_run_time AS r ON r.instruction_id = t.instruction_id
  LEFT JOIN et_device_calls AS d ON d.instruction_id = t.instruction_id
  WHERE t.kind IN ('kernel', 'delegate')
), sums AS MATERIALIZED (
  SELECT operator_id, method, operator, sum(calls) AS calls, sum(total_time) AS total_time,
    sum(self_time) AS self_time, sum(kernel_time) AS kernel_time, sum(time_per_run) AS time_per_run,
    CAST(round(sum(calls_per_run)) AS INTEGER) AS calls_per_run, sum(first_run_time) AS first_run_time,
    sum(device_time) AS device_time, sum(cpu_only_time) AS cpu_only_time
  FROM operators
  GROUP BY operator_id
), ranked AS (
  SELECT o.operator_id, c.duration, row_number() OVER (PARTITION BY o.operator_id ORDER BY c.duration) AS position
  FROM et_calls AS c
  CROSS JOIN operators AS o ON o.instruction_id = c.instruction_id
)
SELECT
  s.method, s.operator, s.calls, s.total_time, s.self_time,
  max(iif(r.position = (s.calls + 1) / 2, r.duration, NULL)) AS p50_time,
  max(iif(r.position = (9 * s.calls + 9) / 10, r.duration, NULL)) AS p90_time,
  (SELECT time_unit FROM et_trace) AS unit,
  s.kernel_time, s.calls_per_run, s.time_per_run, s.first_run_time, s.device_time, s.cpu_only_time
FROM ranked AS r
CROSS JOIN sums AS s ON s.operator_id = r.operator_id
WHERE r.position IN ((s.calls + 1) / 2, (9 * s.calls + 9) / 10)
GROUP BY s.operator_id
ORDER BY coalesce(s.device_time + s.cpu_only_time, s.total_time) DESC, s.operator_id;
