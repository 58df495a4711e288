-- Live bytes, with a method's steps or a call's layers spread over at most $points points. They are those of
-- $buffer_id, at its fullest call, or else of every buffer and call.
-- A point with no sample has no row: the last_bytes of the point before it still hold.

WITH samples AS MATERIALIZED (
  SELECT
    l.buffer_id, l.call_id, coalesce(l.layer, l.step - m.first_step) AS position, l.live_bytes,
    coalesce(max(l.layer) OVER (PARTITION BY l.call_id), m.last_step - m.first_step) + 1 AS positions
  FROM et_buffer_live_bytes AS l
  CROSS JOIN et_buffers AS b ON b.id = l.buffer_id
  CROSS JOIN et_methods AS m ON m.method = b.method
  WHERE $buffer_id IS NULL OR (l.buffer_id = $buffer_id AND l.call_id IS b.call_id)
), spread AS MATERIALIZED (
  SELECT *, min($points, positions) AS points, position * min($points, positions) / positions AS point FROM samples
), last_samples AS MATERIALIZED (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT buffer_id, call_id, point, max(position) AS position, live_bytes FROM spread GROUP BY buffer_id, call_id, point
)
SELECT s.buffer_id, s.call_id, s.points, s.point, max(s.live_bytes) AS highest_bytes, l.live_bytes AS last_bytes
FROM spread AS s
CROSS JOIN last_samples AS l ON l.buffer_id = s.buffer_id AND l.call_id IS s.call_id AND l.point = s.point
GROUP BY s.buffer_id, s.call_id, s.point
ORDER BY s.buffer_id, s.call_id, s.point;
