-- Each method and phase, with its first run, its load, and the median and quartiles of its other runs.

WITH runs AS (
  SELECT
    s.series, max(iif(r.first_run, r.duration, NULL)) AS first_time, max(r.load_time) AS load_time,
    max(s.is_counted AND NOT r.first_run) AS has_median, max(r.phase_basis) AS phase_basis
  FROM _et_series_runs AS s
  CROSS JOIN et_runs AS r ON r.run = s.run
  GROUP BY s.series
)
SELECT
  m.method, m.phase, r.phase_basis, m.runs, r.first_time, r.load_time,
  iif(r.has_median, CAST(round(m.time_per_run) AS INTEGER), NULL) AS median_time,
  iif(m.counted_runs > 1, m.p25_time, NULL) AS p25_time, iif(m.counted_runs > 1, m.p75_time, NULL) AS p75_time,
  m.is_language_model
FROM et_method_time AS m
CROSS JOIN runs AS r ON r.series = m.series
ORDER BY m.series;
