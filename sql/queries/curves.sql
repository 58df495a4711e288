-- Live bytes, with a method's steps or a call's layers spread over at most $points points. They are those of
-- $buffer_id, at its fullest call, or else of every buffer and call.
-- A point with no sample has no row: the last_bytes of the point before it still hold.
-- @needs live_bytes

WITH axes AS MATERIALIZED (
  SELECT b.id AS buffer_id, NULL AS call_id, m.first_step AS first_position, m.last_step - m.first_step + 1 AS positions
  FROM et_buffers AS b
  CROSS JOIN et_methods AS m ON m.method = b.method
  WHERE b.arena_id IS NOT NULL AND b.id = coalesce($buffer_id, b.id)
  UNION ALL
  SELECT l.buffer_id, l.call_id, 0, count()
  FROM et_buffer_live_bytes AS l
  CROSS JOIN et_buffers AS b ON b.id = l.buffer_id
  WHERE b.arena_id IS NULL AND ($buffer_id IS NULL OR (b.id = $buffer_id AND l.call_id = b.call_id))
  GROUP BY l.call_id
), spread AS MATERIALIZED (
  SELECT
    a.buffer_id, a.call_id, min($points, a.positions) AS points, coalesce(l.layer, l.step) AS position, l.live_bytes,
    (coalesce(l.layer, l.step) - a.first_position) * min($points, a.positions) / a.positions AS point
  FROM et_buffer_live_bytes AS l
  CROSS JOIN axes AS a ON a.buffer_id = l.buffer_id AND a.call_id IS l.call_id
), highest AS MATERIALIZED (
  SELECT buffer_id, call_id, points, point, max(live_bytes) AS live_bytes FROM spread GROUP BY buffer_id, call_id, point
), latest AS MATERIALIZED (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT buffer_id, call_id, point, max(position) AS position, live_bytes FROM spread GROUP BY buffer_id, call_id, point
)
SELECT h.buffer_id, h.call_id, h.points, h.point, h.live_bytes AS highest_bytes, l.live_bytes AS last_bytes
FROM highest AS h
CROSS JOIN latest AS l ON l.buffer_id = h.buffer_id AND l.call_id IS h.call_id AND l.point = h.point
ORDER BY h.buffer_id, h.call_id, h.point;
