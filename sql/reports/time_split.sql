-- Delegated against portable time.
--
-- A large portable share means that operators fell back from the delegate; graph_breaks names them.
-- @needs nothing
-- @question slow 7
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method part time_per_run percent_per_run first_run_time
-- @empty This report needs an ETDump.
-- @columns method
-- @column part `delegated`, `portable` for every kernel that the runtime called itself, `control flow` or `between instructions`.
-- @columns time_per_run
-- @column percent_per_run Its share of `time_per_run`.
-- @columns first_run_time
-- @column total_time Its time in all runs. A method's parts add up to its runs.
-- @column percent Its share of all runs.
-- @column unexplained_time The part of the delegated time that the backend's events do not explain.
-- @columns unit

INCLUDE PERFETTO MODULE executorch.work;

WITH instructions AS MATERIALIZED (
  SELECT * FROM et_instruction_time WHERE EXISTS (SELECT 1 FROM et_runs)
), parts AS (
  SELECT
    method, CASE kind WHEN 'kernel' THEN 'portable' WHEN 'delegate' THEN 'delegated' ELSE 'control flow' END AS part,
    total_time, iif(kind = 'delegate', self_time, NULL) AS unexplained_time, time_per_run, first_run_time
  FROM instructions
  UNION ALL
  SELECT method, 'between instructions', total_time, NULL, time_per_run, first_run_time FROM et_method_time
  UNION ALL
  SELECT method, 'between instructions', -total_time, NULL, -time_per_run, -first_run_time FROM instructions
)
SELECT
  method, part, CAST(round(sum(time_per_run)) AS INTEGER) AS time_per_run,
  round(100.0 * sum(time_per_run) / nullif(sum(sum(time_per_run)) OVER (PARTITION BY method), 0), 1) AS percent_per_run,
  sum(first_run_time) AS first_run_time, sum(total_time) AS total_time,
  et_percent(sum(total_time), sum(sum(total_time)) OVER (PARTITION BY method)) AS percent,
  sum(unexplained_time) AS unexplained_time, (SELECT time_unit FROM et_trace) AS unit
FROM parts
GROUP BY method, part
ORDER BY method, total_time DESC;
