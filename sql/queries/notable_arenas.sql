-- The planned arenas that are a large enough part of the RAM for a finding, method by method.

SELECT arena_id, method, mem_id, planned_bytes FROM et_notable_arenas ORDER BY arena_id;
