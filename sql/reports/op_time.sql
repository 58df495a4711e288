-- Time by operator, summed over all runs.
--
-- p50_time and p90_time are nearest-rank percentiles of single calls. Jumps and moves are not operators;
-- instruction_time and time_split count them.
-- @total calls
-- @total total_time
-- @total self_time
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.

INCLUDE PERFETTO MODULE executorch.calls;

WITH operators AS MATERIALIZED (
  SELECT min(instruction_id) OVER (PARTITION BY method, operator) AS operator_id, *
  FROM et_instruction_time
  WHERE kind IN ('kernel', 'delegate')
), sums AS MATERIALIZED (
  SELECT operator_id, method, operator, sum(calls) AS calls, sum(total_time) AS total_time,
    sum(self_time) AS self_time, sum(kernel_time) AS kernel_time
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
  s.kernel_time
FROM ranked AS r
CROSS JOIN sums AS s ON s.operator_id = r.operator_id
WHERE r.position IN ((s.calls + 1) / 2, (9 * s.calls + 9) / 10)
GROUP BY s.operator_id
ORDER BY s.total_time DESC, s.operator_id;
