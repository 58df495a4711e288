-- Each peak, split by the operator that made each tensor.
-- @question peak 4
-- @example examples/unet.pte
-- @total size_bytes
-- @columns method mem_id
-- @column operator The operator. Tensors that no operator made are under their kind, like `(input)`.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. An arena's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS operator, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'operator'
ORDER BY arena_id, size_bytes DESC, part;
