-- The slowest instructions and layers of a method, and its slowest layer in any case.

WITH ranked AS (
  SELECT
    *,
    row_number() OVER (ORDER BY time_per_run DESC, instruction_id, layer) AS position,
    row_number() OVER (PARTITION BY kind ORDER BY time_per_run DESC, instruction_id, layer) AS position_in_kind
  FROM et_whole_time
  WHERE method = $method AND phase IS $phase AND time_per_run > 0
)
SELECT operator, time_per_run AS time, step, layer, module, source, spread_time, pieces
FROM ranked
WHERE position <= $count OR (kind = 'layer' AND position_in_kind = 1)
ORDER BY position;
