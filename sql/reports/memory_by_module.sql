-- All that each module allocates, and how much of that is live at the peak.
-- @question peak 12
-- @example examples/unet.pte examples/unet.etrecord
-- @total allocated_bytes
-- @total bytes_at_peak
-- @columns method mem_id
-- @column module The path of the module.
-- @column tensors How many tensors it makes.
-- @column allocated_bytes The sum of their sizes. They are not all live at once, so this can exceed the arena.
-- @column largest_bytes The size of the largest.
-- @column bytes_at_peak The bytes of those that are live at the arena's peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, _et_module_label(t.module) AS module, count() AS tensors,
  sum(t.size_bytes) AS allocated_bytes, max(t.size_bytes) AS largest_bytes,
  coalesce(sum(p.counted_bytes), 0) AS bytes_at_peak
FROM et_tensors AS t
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
GROUP BY t.arena_id, _et_module_label(t.module)
ORDER BY t.arena_id, allocated_bytes DESC, module;
