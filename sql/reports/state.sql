-- Buffers that keep their value between runs, such as KV caches.
--
-- State that has a mem_id lies inside that arena, so do not add it to the arena's size.
-- @needs nothing
-- @question fit 5
-- @example examples/decoder
-- @total size_bytes
-- @columns method name mem_id offset
-- @column size_bytes Its size.
-- @columns shape dtype
-- @column shared 1 if several methods use the same bytes.

INCLUDE PERFETTO MODULE executorch.tensors;

SELECT t.method, t.name, t.mem_id, t.offset, t.size_bytes, t.shape, t.dtype, t.shared
FROM et_tensors AS t
WHERE t.kind = 'state'
UNION ALL
SELECT method, name, NULL, NULL, size_bytes, shape, dtype, NULL FROM et_unplanned_tensors WHERE kind = 'state'
ORDER BY t.method, t.mem_id, t.offset;
