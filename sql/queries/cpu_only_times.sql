-- The time that operators took on the CPU while no device was working.

WITH operators AS (
  SELECT i.operator, sum(d.cpu_only_time) AS time, sum(s.dur) AS cpu_time, count() AS calls
  FROM et_device_calls AS d
  CROSS JOIN et_instructions AS i ON i.id = d.instruction_id
  CROSS JOIN slice AS s ON s.id = i.slice_id
  GROUP BY i.operator
)
SELECT operator, time, cpu_time, calls
FROM operators
WHERE time > 0
ORDER BY time DESC, operator;
