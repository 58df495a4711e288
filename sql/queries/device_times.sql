-- Device time by the operator that launched the work, beside that operator's own time.

WITH own AS MATERIALIZED (
  SELECT operator, sum(total_time) AS cpu_time, sum(calls) AS calls FROM et_instruction_time GROUP BY operator
), launched AS MATERIALIZED (
  SELECT operator, sum(duration) AS time FROM et_device_work GROUP BY operator
)
SELECT l.operator, l.time, own.cpu_time, own.calls
FROM launched AS l
LEFT JOIN own ON own.operator = l.operator
ORDER BY l.time DESC, l.operator;
