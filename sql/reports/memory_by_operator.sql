-- All that each operator allocates, and how much of that is live at the peak.
-- @question peak 13
-- @example examples/unet.pte
-- @total allocated_bytes
-- @total bytes_at_peak
-- @columns method mem_id
-- @column operator The operator. Tensors that no operator made are under their kind, like `(input)`.
-- @column tensors How many tensors it makes.
-- @column allocated_bytes The sum of their sizes. They are not all live at once, so this can exceed the arena.
-- @column largest_bytes The size of the largest.
-- @column bytes_at_peak The bytes of those that are live at the arena's peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, coalesce(t.operator, '(' || t.kind || ')') AS operator, count() AS tensors,
  sum(t.size_bytes) AS allocated_bytes, max(t.size_bytes) AS largest_bytes,
  coalesce(sum(p.counted_bytes), 0) AS bytes_at_peak
FROM et_tensors AS t
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
GROUP BY t.arena_id, coalesce(t.operator, '(' || t.kind || ')')
ORDER BY t.arena_id, allocated_bytes DESC, operator;
