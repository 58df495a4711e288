-- All that each module allocates, and how much of that is live at the peak.
-- @needs tensors
-- @question peak 12
-- @example examples/unet.pte examples/unet.etrecord
-- @total allocated_bytes
-- @total bytes_at_peak
-- @columns method buffer mem_id call_step
-- @column module The path of the module.
-- @column tensors How many tensors it makes.
-- @column allocated_bytes The sum of their sizes. They are not all live at once, so this can exceed the buffer.
-- @column largest_bytes The size of the largest.
-- @column bytes_at_peak The bytes of those that are live at the buffer's peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  b.method, b.buffer, b.mem_id, iif(b.call_id IS NULL, NULL, b.peak_step) AS call_step, a.module, count() AS tensors,
  sum(a.size_bytes) AS allocated_bytes, max(a.size_bytes) AS largest_bytes, sum(a.counted_bytes) AS bytes_at_peak
FROM et_labelled_allocations AS a
CROSS JOIN et_buffers AS b ON b.id = a.buffer_id
GROUP BY b.id, a.module
ORDER BY b.id, allocated_bytes DESC, a.module;
