-- Each run in order, with whether the median of its method and phase counts it.

SELECT s.method, s.phase, s.run, s.duration, s.is_counted, r.first_run, r.complete, r.tokens, r.position
FROM _et_series_runs AS s
CROSS JOIN et_runs AS r ON r.run = s.run
ORDER BY s.run;
