-- The live bytes of $buffer_id, with its $positions steps or layers from $first_position spread over $points points.
-- A point with no sample has no row: the last_bytes of the point before it still hold.

WITH spread AS MATERIALIZED (
  SELECT (coalesce(layer, step) - $first_position) * $points / $positions AS point, coalesce(layer, step) AS position, live_bytes
  FROM et_buffer_live_bytes
  WHERE buffer_id = $buffer_id AND call_id IS $call_id
), last_samples AS (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT point, max(position) AS position, live_bytes FROM spread GROUP BY point
)
SELECT point, max(s.live_bytes) AS highest_bytes, l.live_bytes AS last_bytes
FROM spread AS s
JOIN last_samples AS l USING (point)
GROUP BY point;
