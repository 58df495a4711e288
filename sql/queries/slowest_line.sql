-- The source line that takes most of a method's run. A delegate call that stands for several lines is at none of them.

SELECT source, sum(time_per_run) AS time
FROM et_work_time
WHERE method = $method AND source IS NOT NULL AND coalesce(source_lines, 1) = 1 AND time_per_run > 0
GROUP BY source
ORDER BY time DESC, source
LIMIT 1;
