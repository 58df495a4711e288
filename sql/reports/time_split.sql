-- Delegated against portable time.
--
-- A large portable share means that operators fell back from the delegate; graph_breaks names them.
-- @needs nothing
-- @question slow 7
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method phase part time_per_run spread_time percent_per_run first_run_time
-- @empty This report needs an ETDump.
-- @columns method
-- @column part `delegated`, `portable` for every kernel that the runtime called itself, `control flow` or `between instructions`.
-- @columns time_per_run
-- @column percent_per_run Its share of `time_per_run`.
-- @columns first_run_time
-- @column total_time Its time in all runs. A method's parts add up to its runs.
-- @column percent Its share of all runs.
-- @column unexplained_time The part of the delegated time that the backend's events do not explain.
-- @columns unit phase spread_time

INCLUDE PERFETTO MODULE executorch.work;

WITH instructions AS MATERIALIZED (
  SELECT * FROM et_instruction_time WHERE EXISTS (SELECT 1 FROM et_runs)
), parts AS (
  SELECT
    series, CASE kind WHEN 'kernel' THEN 'portable' WHEN 'delegate' THEN 'delegated' ELSE 'control flow' END AS part,
    total_time, iif(kind = 'delegate', self_time, NULL) AS unexplained_time, time_per_run, spread_time, first_run_time
  FROM instructions
  -- Totals can be subtracted. Medians cannot, so the gaps have their own.
  UNION ALL SELECT series, 'between instructions', total_time, NULL, NULL, NULL, first_run_time FROM et_method_time
  UNION ALL SELECT series, 'between instructions', -total_time, NULL, NULL, NULL, -first_run_time FROM instructions
  UNION ALL SELECT series, 'between instructions', 0, NULL, time_per_run, spread_time, NULL FROM et_gap_time
)
SELECT
  m.method, p.part, sum(p.time_per_run) AS time_per_run,
  round(100.0 * sum(p.time_per_run) / nullif(sum(sum(p.time_per_run)) OVER (PARTITION BY p.series), 0), 1) AS percent_per_run,
  sum(p.first_run_time) AS first_run_time, sum(p.total_time) AS total_time, et_percent(sum(p.total_time), m.total_time) AS percent,
  sum(p.unexplained_time) AS unexplained_time, (SELECT time_unit FROM et_trace) AS unit, m.phase,
  iif(m.counted_runs > 1, sum(p.spread_time), NULL) AS spread_time
FROM parts AS p
CROSS JOIN et_method_time AS m ON m.series = p.series
GROUP BY p.series, p.part
ORDER BY m.method, m.phase, sum(p.time_per_run) DESC, p.part;
