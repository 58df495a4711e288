-- The live bytes of $arena_id, with its $steps steps from $first_step spread over $points points.
-- A point with no sample has no row: the last_bytes of the point before it still hold.

WITH spread AS (
  SELECT (step - $first_step) * $points / $steps AS point, step, live_bytes
  FROM et_live_bytes
  WHERE arena_id = $arena_id
), last_samples AS (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT point, max(step) AS step, live_bytes FROM spread GROUP BY point
)
SELECT point, max(s.live_bytes) AS highest_bytes, l.live_bytes AS last_bytes
FROM spread AS s
JOIN last_samples AS l USING (point)
GROUP BY point;
