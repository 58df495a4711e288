-- The peak of $buffer_id by source line. What has no line goes by its operator, or by when it was allocated.

SELECT
  coalesce(source, operator, iif(kind = 'preexisting', '(held before recording)', '(unknown)')) AS place,
  source IS NOT NULL AS is_source, sum(counted_bytes) AS size_bytes, count() AS tensors,
  iif(source IS NOT NULL AND count(DISTINCT operator) = 1, max(operator), NULL) AS operator
FROM et_allocations
WHERE buffer_id = $buffer_id AND counted_bytes > 0
GROUP BY 1, 2
ORDER BY 3 DESC, 2, 1;
