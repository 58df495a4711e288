-- Each peak, split by the source line that made each tensor.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS source, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'source'
ORDER BY arena_id, size_bytes DESC, part;
