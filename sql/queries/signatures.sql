-- The inputs and outputs of the methods that do more than return a constant.

SELECT s.method, s.direction, s.name, s.dtype, s.shape, s.dynamic, s.dim_order
FROM et_signatures AS s
WHERE s.method NOT IN (SELECT method FROM et_constant_methods);
