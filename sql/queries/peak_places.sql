-- The peak of $arena_id by source line. What has no line goes by its operator, or by when it was allocated.

WITH placed AS (
  SELECT
    t.source, t.operator, p.counted_bytes,
    iif(t.source IS NULL, coalesce(t.operator, iif(t.kind = 'preexisting', '(held before recording)', '(unknown)')), NULL)
      AS stand_in
  FROM et_peak_tensors AS p
  CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
  WHERE p.arena_id = $arena_id AND p.counted_bytes > 0
)
SELECT
  source, stand_in, sum(counted_bytes) AS size_bytes, count() AS tensors,
  iif(source IS NOT NULL AND count(DISTINCT operator) = 1, max(operator), NULL) AS operator
FROM placed
GROUP BY source, stand_in
ORDER BY size_bytes DESC, source, stand_in;
