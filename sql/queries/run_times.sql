-- Each method's first run, its load, and the median of its other runs.

WITH ranked AS (
  SELECT
    *,
    row_number() OVER (PARTITION BY method, first_run ORDER BY duration) AS position,
    count() OVER (PARTITION BY method, first_run) AS peers
  FROM et_runs
)
SELECT
  method,
  count() AS runs,
  max(iif(first_run, duration, NULL)) AS first_time,
  max(iif(NOT first_run AND position = (peers + 1) / 2, duration, NULL)) AS median_time,
  max(load_time) AS load_time
FROM ranked
GROUP BY method
ORDER BY min(run);
