-- The mem_ids that may be given a name: those of every method, selected or not.

SELECT DISTINCT extract_arg(arg_set_id, 'et_arena.mem_id') AS mem_id
FROM slice
WHERE category = 'et_arena';
