-- Each buffer's peak, split by the source line that made each tensor.
--
-- Use it to find the lines of your model that are worth changing. A workspace that several calls share is shown at
-- its fullest call. Only XNNPACK shows what its workspace holds; provision has the size of any other.
-- @needs nothing
-- @question peak 2
-- @example examples/xnnpack
-- @total size_bytes
-- @columns method buffer mem_id call_step peak_live_bytes
-- @column source The line of your model that made the tensors, as `file:line`.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. A buffer's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, buffer, mem_id, call_step, peak_live_bytes, part AS source, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'source'
ORDER BY buffer_id, size_bytes DESC, part;
