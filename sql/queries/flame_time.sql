-- Time by module and operator, as module_time has it: per run, or all of a profile's, and there a GPU's if it has one.

SELECT method, phase, operator, module, sum(coalesce(time_per_run, total_time)) AS amount
FROM et_work_time
WHERE NOT EXISTS (SELECT 1 FROM et_device_work)
GROUP BY method, phase, operator, module
UNION ALL
SELECT (SELECT method FROM et_methods), NULL, operator, module, sum(duration)
FROM et_device_work
GROUP BY operator, module;
