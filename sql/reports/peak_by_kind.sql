-- Each peak, split by kind of tensor.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS kind, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'kind'
ORDER BY arena_id, size_bytes DESC, part;
