-- The totals of a program.

SELECT part, size_bytes, basis, basis = 'at least' AS is_lower_bound, cause
FROM et_totals
WHERE EXISTS (SELECT 1 FROM et_file_parts);
