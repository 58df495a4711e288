-- The source line that takes most of a method's run, unless what has no single line could hide a slower one.

WITH lines AS (
  SELECT iif(coalesce(source_lines, 1) = 1, source, NULL) AS line, sum(time_per_run) AS time
  FROM et_work_time
  WHERE method = $method AND phase IS $phase
  GROUP BY line
  ORDER BY time DESC, line
  LIMIT 1
)
SELECT line AS source, time FROM lines WHERE line IS NOT NULL;
