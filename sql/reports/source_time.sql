-- Time by source line, with the layers inside delegates.
--
-- A delegate call whose layers are not timed stands for several lines. It gets a row of its own, under the first.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @needs nothing
-- @question slow 2
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method phase source source_lines time_per_run spread_time skipped_runs first_run_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method source
-- @column source_lines How many lines the row stands for.
-- @columns time_per_run first_run_time calls total_time device_time cpu_only_time unit
-- @columns phase spread_time skipped_runs

INCLUDE PERFETTO MODULE executorch.work;

WITH lines AS (
  SELECT
    method,
    CASE
      WHEN source IS NOT NULL THEN source
      WHEN operator GLOB '* (inserted)' THEN '(inserted by the backend)'
      WHEN operator GLOB '* (between layers)' THEN '(between layers)'
      ELSE '(unknown)'
    END AS source,
    coalesce(source_lines, 1) AS source_lines, calls, total_time, time_per_run, first_run_time,
    device_time, cpu_only_time, phase, spread_time, skipped_runs
  FROM et_work_time
  UNION ALL
  SELECT (SELECT method FROM et_methods), coalesce(source, '(unknown)'), 1, 0, 0, NULL, NULL, duration, 0, NULL, NULL, NULL
  FROM et_device_work
  WHERE instruction_id IS NULL
)
SELECT
  method, source, source_lines, sum(time_per_run) AS time_per_run, sum(first_run_time) AS first_run_time,
  sum(calls) AS calls, sum(total_time) AS total_time, sum(device_time) AS device_time, sum(cpu_only_time) AS cpu_only_time,
  (SELECT time_unit FROM et_trace) AS unit, phase, sum(spread_time) AS spread_time, max(skipped_runs) AS skipped_runs
FROM lines
GROUP BY method, phase, source, source_lines
ORDER BY phase, coalesce(sum(lines.device_time + lines.cpu_only_time), sum(lines.time_per_run), sum(lines.total_time)) DESC, source;
