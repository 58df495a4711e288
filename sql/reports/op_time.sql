-- Time by operator, with the layers inside delegates.
--
-- A delegate call keeps the time that its layers do not explain, and all of it where they are not timed.
-- Jumps and moves are not operators; instruction_time and time_split count them.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @needs nothing
-- @question slow 4
-- @example examples/xnnpack
-- @total calls
-- @total total_time
-- @total self_time
-- @total calls_per_run
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method phase operator calls_per_run time_per_run spread_time skipped_runs first_run_time p50_time p90_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method operator
-- @column kind `kernel`, `delegate` or `layer`.
-- @column calls_per_run How often it runs in one run.
-- @columns time_per_run first_run_time calls total_time
-- @column self_time For a delegate, the time that its own events do not explain. Otherwise the same as `total_time`.
-- @column kernel_time The part of `total_time` inside the kernel itself.
-- @column p50_time The median of its single calls, by nearest rank. Empty for layers that a loop repeats.
-- @column p90_time The time that nine calls in ten stay within.
-- @columns device_time cpu_only_time unit
-- @columns phase spread_time skipped_runs

INCLUDE PERFETTO MODULE executorch.work;

WITH work AS MATERIALIZED (
  SELECT *, dense_rank() OVER (ORDER BY method, phase, kind, operator) AS operator_id
  FROM et_work_time
  WHERE kind IN ('kernel', 'delegate', 'layer')
), sums AS MATERIALIZED (
  SELECT
    operator_id, method, phase, operator, kind, sum(spread_time) AS spread_time, max(skipped_runs) AS skipped_runs,
    min(instruction_id) AS first_id, sum(calls) AS calls,
    CAST(round(sum(calls_per_run)) AS INTEGER) AS calls_per_run, sum(time_per_run) AS time_per_run,
    sum(first_run_time) AS first_run_time, sum(total_time) AS total_time, sum(self_time) AS self_time,
    sum(kernel_time) AS kernel_time, sum(device_time) AS device_time, sum(cpu_only_time) AS cpu_only_time
  FROM work
  GROUP BY operator_id
), ranked AS (
  SELECT w.operator_id, c.calls, c.duration, row_number() OVER (PARTITION BY w.operator_id ORDER BY c.duration) AS position
  FROM et_work_calls AS c
  LEFT JOIN et_runs AS r ON r.run = c.run
  CROSS JOIN work AS w ON w.instruction_id = c.instruction_id AND w.layer IS c.layer
  WHERE w.phase IS NULL OR w.phase = r.phase
), percentiles AS MATERIALIZED (
  SELECT
    r.operator_id,
    max(iif(r.position = (s.calls + 1) / 2, r.duration, NULL)) AS p50_time,
    max(iif(r.position = (9 * s.calls + 9) / 10, r.duration, NULL)) AS p90_time
  FROM ranked AS r
  CROSS JOIN sums AS s ON s.operator_id = r.operator_id
  WHERE r.position IN ((s.calls + 1) / 2, (9 * s.calls + 9) / 10) OR r.calls != 1
  GROUP BY r.operator_id
  HAVING min(r.calls = 1)
)
SELECT
  s.method, s.operator, s.kind, s.calls_per_run, s.time_per_run, s.first_run_time, s.calls, s.total_time, s.self_time,
  s.kernel_time, p.p50_time, p.p90_time, s.device_time, s.cpu_only_time, (SELECT time_unit FROM et_trace) AS unit,
  s.phase, s.spread_time, s.skipped_runs
FROM sums AS s
LEFT JOIN percentiles AS p ON p.operator_id = s.operator_id
ORDER BY s.phase, coalesce(s.device_time + s.cpu_only_time, s.time_per_run, s.total_time) DESC, s.first_id, s.operator;
