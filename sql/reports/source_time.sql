-- Time by source line, summed over all runs.
--
-- A delegate call that stands for several lines gets a row of its own, under the first; source_lines counts them.
-- @total total_time
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.

INCLUDE PERFETTO MODULE executorch.calls;

WITH lines AS (
  SELECT method, coalesce(source, '(unknown)') AS source, coalesce(source_lines, 1) AS source_lines, calls, total_time
  FROM et_instruction_time
)
SELECT
  method, source, source_lines, sum(calls) AS calls, sum(total_time) AS total_time,
  (SELECT time_unit FROM et_trace) AS unit
FROM lines
GROUP BY method, source, source_lines
ORDER BY total_time DESC, source;
