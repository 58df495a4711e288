-- The live bytes of every map, with a method's steps spread over at most $points points. A layer is a point.
-- A point with no sample has no row: the last_bytes of the point before it still hold.

WITH axes AS MATERIALIZED (
  SELECT b.id, m.first_step, m.last_step - m.first_step + 1 AS steps
  FROM et_buffers AS b
  CROSS JOIN et_methods AS m ON m.method = b.method
), spread AS MATERIALIZED (
  SELECT
    l.buffer_id, l.call_id, coalesce(l.layer, (l.step - x.first_step) * min($points, x.steps) / x.steps) AS point, l.step,
    l.live_bytes
  FROM et_buffer_live_bytes AS l
  CROSS JOIN axes AS x ON x.id = l.buffer_id
), last_samples AS MATERIALIZED (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT buffer_id, call_id, point, max(step) AS step, live_bytes FROM spread GROUP BY buffer_id, call_id, point
)
SELECT s.buffer_id, s.call_id, s.point, max(s.live_bytes) AS highest_bytes, l.live_bytes AS last_bytes
FROM spread AS s
CROSS JOIN last_samples AS l ON l.buffer_id = s.buffer_id AND l.call_id IS s.call_id AND l.point = s.point
GROUP BY s.buffer_id, s.call_id, s.point;
