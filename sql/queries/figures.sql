-- What diff compares, and the phase of each median run.

SELECT f.section, f.method, f.item, f.value, f.unit, m.phase
FROM et_figures AS f
LEFT JOIN et_method_time AS m ON f.section = 'run time' AND m.method = f.method AND f.item = _et_median_item(m.phase);
