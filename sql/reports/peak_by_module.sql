-- Each peak, split by the module that made or owns each tensor.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS module, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'module'
ORDER BY arena_id, size_bytes DESC, part;
