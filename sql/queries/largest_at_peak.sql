-- The $count tensors that add most to the peak of $arena_id.

SELECT t.name, t.shape, t.dtype, t.module, t.source, p.category, p.counted_bytes, count() OVER () AS tensors_at_peak
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
WHERE p.arena_id = $arena_id AND p.counted_bytes > 0
ORDER BY p.counted_bytes DESC, t.id
LIMIT $count;
