-- Each category's bytes at its arena's peak, and its own highest point.
--
-- A live profile has PyTorch's categories. A program's are its kinds of tensor, and other inputs have only `unknown`.
-- @needs nothing
-- @question profile 1
-- @example tests/samples/v1-profile.pftrace.gz
-- @total bytes_at_peak
-- @columns method mem_id arena
-- @column category The category.
-- @column bytes_at_peak Its bytes when the whole arena is at its peak.
-- @column peak_bytes Its own highest point, which may come at another time.
-- @column note Why the figures may be too low.

INCLUDE PERFETTO MODULE executorch.peak;
INCLUDE PERFETTO MODULE executorch.profile;

WITH changes AS (
  SELECT arena_id, kind, first_step AS step, size_bytes AS change FROM et_tensors WHERE kind NOT IN ('allocation', 'preexisting')
  UNION ALL SELECT arena_id, kind, last_step + 1, -size_bytes FROM et_tensors WHERE kind NOT IN ('allocation', 'preexisting')
), series AS MATERIALIZED (
  SELECT arena_id, category, step, size_bytes FROM et_category_bytes
  UNION ALL
  SELECT arena_id, kind, step, sum(change) OVER (PARTITION BY arena_id, kind ORDER BY step) FROM changes
), at_peak AS MATERIALIZED (
  SELECT c.arena_id, c.category, max(c.step), c.size_bytes
  FROM et_category_bytes AS c
  CROSS JOIN et_peak_usage AS u ON u.arena_id = c.arena_id AND c.step <= u.peak_step
  GROUP BY c.arena_id, c.category
  UNION ALL
  SELECT b.arena_id, p.part, NULL, p.size_bytes
  FROM et_peak_breakdown AS p
  CROSS JOIN et_buffers AS b ON b.id = p.buffer_id
  WHERE p.split = 'kind'
), highest AS (
  SELECT arena_id, category, max(size_bytes) AS peak_bytes FROM series GROUP BY arena_id, category
)
SELECT
  u.method AS method, u.mem_id AS mem_id, u.arena, h.category AS category, coalesce(p.size_bytes, 0) AS bytes_at_peak,
  h.peak_bytes, u.note
FROM highest AS h
CROSS JOIN et_peak_usage AS u ON u.arena_id = h.arena_id
LEFT JOIN at_peak AS p ON p.arena_id = h.arena_id AND p.category = h.category
UNION ALL
SELECT method, mem_id, arena, 'unknown', peak_live_bytes, peak_live_bytes, note
FROM et_peak_usage
WHERE peak_live_bytes > 0 AND arena_id NOT IN (SELECT arena_id FROM series)
ORDER BY method, mem_id, bytes_at_peak DESC, category;
