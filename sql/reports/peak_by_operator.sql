-- Each peak, split by the operator that made each tensor.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS operator, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'operator'
ORDER BY arena_id, size_bytes DESC, part;
