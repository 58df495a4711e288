-- A program's arenas, method by method.

SELECT id AS arena_id, method, mem_id, planned_bytes FROM et_arenas WHERE planned_bytes IS NOT NULL ORDER BY id;
