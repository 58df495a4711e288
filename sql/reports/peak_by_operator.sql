-- Each buffer's peak, split by the operator that made each tensor.
-- @needs nothing
-- @question peak 4
-- @example examples/unet.pte
-- @total size_bytes
-- @columns method buffer mem_id call_step peak_live_bytes
-- @column operator The operator. Tensors that no operator made are under their kind, like `(input)`.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. A buffer's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, buffer, mem_id, call_step, peak_live_bytes, part AS operator, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'operator'
ORDER BY buffer_id, size_bytes DESC, part;
