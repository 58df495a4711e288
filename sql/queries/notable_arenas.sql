-- The planned arenas that are a large enough part of the RAM for a finding, method by method.

SELECT arena_id, method, mem_id, planned_bytes
FROM _et_arena_wholes
WHERE _et_bytes_matter(planned_bytes, whole_bytes)
ORDER BY arena_id;
