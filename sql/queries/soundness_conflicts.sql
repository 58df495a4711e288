-- Every conflict, errors first.

SELECT method, mem_id, severity, step, overlap_bytes, problem
FROM et_conflicts
ORDER BY severity, arena_id, step;
