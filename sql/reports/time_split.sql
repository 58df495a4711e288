-- Delegated against portable time, summed over all runs.
--
-- `portable` is every kernel that the runtime called itself. A method's parts add up to its runs.
-- @total total_time
-- @empty This report needs an ETDump.

INCLUDE PERFETTO MODULE executorch.calls;

WITH parts AS (
  SELECT method, CASE kind WHEN 'kernel' THEN 'portable' WHEN 'delegate' THEN 'delegated' ELSE 'control flow' END AS part,
    total_time, iif(kind = 'delegate', self_time, NULL) AS unexplained_time
  FROM et_instruction_time
  WHERE EXISTS (SELECT 1 FROM et_runs)
  UNION ALL SELECT method, 'between instructions', duration, NULL FROM et_runs
  UNION ALL SELECT method, 'between instructions', -total_time, NULL FROM et_instruction_time WHERE EXISTS (SELECT 1 FROM et_runs)
)
SELECT
  method, part, sum(total_time) AS total_time,
  _et_percent(sum(total_time), sum(sum(total_time)) OVER (PARTITION BY method)) AS percent,
  sum(unexplained_time) AS unexplained_time, (SELECT time_unit FROM et_trace) AS unit
FROM parts
GROUP BY method, part
ORDER BY method, total_time DESC;
