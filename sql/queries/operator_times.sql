-- Time by operator, with layers in place of their delegate calls. It is per run, or a profile's total.

WITH operators AS (
  SELECT
    method,
    phase,
    iif(kind = 'layer', operator || ' layers', operator) AS operator,
    sum(iif($first_run, first_run_time, coalesce(time_per_run, total_time))) AS time,
    -- The counts are those of the later runs.
    iif($first_run, NULL, CAST(round(sum(coalesce(calls_per_run, calls))) AS INTEGER)) AS calls
  FROM et_work_time
  WHERE kind IN ('kernel', 'delegate', 'layer')
  GROUP BY method, phase, kind, operator
)
SELECT method, phase, operator, time, calls
FROM operators
WHERE time IS NOT NULL
ORDER BY time DESC, method, operator;
