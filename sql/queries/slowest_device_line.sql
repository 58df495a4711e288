-- The source line whose work takes most time on the devices, unless work with no line takes more.

WITH lines AS (
  SELECT source, sum(duration) AS time FROM et_device_work GROUP BY source ORDER BY time DESC, source LIMIT 1
)
SELECT source, time FROM lines WHERE source IS NOT NULL;
