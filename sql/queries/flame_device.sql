-- The peak of the device $mem_id of a profile, by category, or else by kind.
-- @needs peak_tensors

SELECT coalesce(category, kind) AS part, module, coalesce(operator, name) AS name, sum(counted_bytes) AS amount
FROM et_allocations
WHERE buffer = 'device' AND mem_id = $mem_id AND at_peak
GROUP BY 1, 2, 3;
