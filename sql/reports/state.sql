-- Buffers that keep their value between runs, such as KV caches.
-- @total size_bytes

INCLUDE PERFETTO MODULE executorch.tensors;

SELECT t.method, t.name, t.mem_id, t.offset, t.size_bytes, t.shape, t.dtype, t.shared
FROM et_tensors AS t
WHERE t.kind = 'state'
UNION ALL
SELECT method, name, NULL, NULL, size_bytes, shape, dtype, NULL FROM et_unplanned_tensors WHERE kind = 'state'
ORDER BY t.method, t.mem_id, t.offset;
