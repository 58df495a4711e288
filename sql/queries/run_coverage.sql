-- For each method that ran, whether its runs can be held to a threshold.

SELECT
  method,
  max(duration) AS longest_time,
  max(complete) AS has_finished_runs,
  min(iif(complete, NULL, run)) AS first_unfinished_run
FROM et_runs
GROUP BY method;
