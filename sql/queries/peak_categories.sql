-- The categories that make up the peak of $arena_id, largest first.

WITH latest AS (
  -- Beside max(), a bare column comes from the row that has the maximum.
  SELECT c.category, max(c.step), c.size_bytes
  FROM et_category_bytes AS c
  WHERE c.arena_id = $arena_id AND c.step <= (SELECT u.peak_step FROM et_peak_usage AS u WHERE u.arena_id = $arena_id)
  GROUP BY c.category
)
SELECT category, size_bytes FROM latest WHERE size_bytes > 0 ORDER BY size_bytes DESC, category;
