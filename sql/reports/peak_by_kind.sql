-- Each buffer's peak, split by kind of tensor.
--
-- It shows whether the peak is inputs, state or results in between, since each has its own remedy.
-- @needs nothing
-- @question peak 5
-- @example examples/decoder
-- @total size_bytes
-- @columns method buffer mem_id call_step peak_live_bytes
-- @column kind `input`, `output`, `intermediate`, `state` or `scratch`.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. A buffer's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, buffer, mem_id, call_step, peak_live_bytes, part AS kind, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'kind'
ORDER BY buffer_id, size_bytes DESC, part;
