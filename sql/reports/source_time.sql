-- Time by source line, with the layers inside delegates.
--
-- A delegate call whose layers are not timed stands for several lines. It gets a row of its own, under the first.
-- @question slow 2
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method source source_lines time_per_run first_run_time
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method source
-- @column source_lines How many lines the row stands for.
-- @columns calls total_time unit time_per_run first_run_time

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
    coalesce(source_lines, 1) AS source_lines, calls, total_time, time_per_run, first_run_time
  FROM et_work_time
)
SELECT
  method, source, source_lines, sum(calls) AS calls, sum(total_time) AS total_time,
  (SELECT time_unit FROM et_trace) AS unit, sum(time_per_run) AS time_per_run, sum(first_run_time) AS first_run_time
FROM lines
GROUP BY method, source, source_lines
ORDER BY total_time DESC, source;
