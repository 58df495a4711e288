-- Every conflict, errors first.

SELECT method, mem_id, severity = 'error' AS is_error, step, overlap_bytes, problem, effect, remedy
FROM et_conflicts
ORDER BY is_error DESC, arena_id, step;
