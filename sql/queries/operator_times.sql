-- Time by operator, with layers in place of their delegate calls. It is per run, or a profile's total.

WITH operators AS (
  SELECT
    method,
    iif(kind = 'layer', operator || ' layers', operator) AS operator,
    CAST(round(sum(coalesce(calls_per_run, calls))) AS INTEGER) AS calls,
    sum(iif($first_run, first_run_time, coalesce(time_per_run, total_time))) AS time
  FROM et_work_time
  WHERE kind IN ('kernel', 'delegate', 'layer')
  GROUP BY method, kind, operator
)
SELECT *, sum(time) OVER (PARTITION BY method) AS method_time, (SELECT time_unit FROM et_trace) AS unit
FROM operators
WHERE time IS NOT NULL
ORDER BY time DESC, method, operator;
