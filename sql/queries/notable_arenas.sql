-- The planned arenas that are a large enough part of the RAM for a finding, method by method.

SELECT arena_id, method, mem_id, size_bytes AS planned_bytes
FROM _et_buffer_wholes
WHERE buffer = 'arena' AND _et_bytes_matter(size_bytes, whole_bytes)
ORDER BY arena_id;
