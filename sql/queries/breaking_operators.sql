-- The operators between the delegate calls of $method, those that are in the most breaks first.
-- Views and arithmetic on sizes come last, since they only accompany an operator that the partitioner refused.

SELECT operator
FROM _et_break_kernels
WHERE method = $method
GROUP BY operator
ORDER BY operator GLOB 'executorch_prim::*', count(DISTINCT break_id) DESC, min(step);
