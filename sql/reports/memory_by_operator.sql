-- All that each operator allocates, and how much of that is live at the peak.
-- @total allocated_bytes
-- @total bytes_at_peak

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, coalesce(t.operator, '(' || t.kind || ')') AS operator, count() AS tensors,
  sum(t.size_bytes) AS allocated_bytes, max(t.size_bytes) AS largest_bytes,
  coalesce(sum(p.counted_bytes), 0) AS bytes_at_peak
FROM et_tensors AS t
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
GROUP BY t.arena_id, coalesce(t.operator, '(' || t.kind || ')')
ORDER BY t.arena_id, allocated_bytes DESC, operator;
