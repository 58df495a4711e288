-- The $count tensors that add most to the peak of $buffer_id.

SELECT name, counted_bytes, shape, dtype, module, source, count() OVER () AS tensors_at_peak
FROM et_allocations
WHERE buffer_id = $buffer_id AND counted_bytes > 0
ORDER BY counted_bytes DESC, id
LIMIT $count;
