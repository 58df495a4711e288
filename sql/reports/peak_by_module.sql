-- Each buffer's peak, split by the module that made or owns each tensor.
-- @needs nothing
-- @question peak 3
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method buffer mem_id call_step peak_live_bytes
-- @column module The path of the module.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. A buffer's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, buffer, mem_id, call_step, peak_live_bytes, part AS module, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'module'
ORDER BY buffer_id, size_bytes DESC, part;
