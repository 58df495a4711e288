-- The multiply-accumulates of each method, by module and operator.

SELECT method, NULL AS phase, operator, module, sum(macs) AS amount
FROM et_compute
WHERE macs > 0
GROUP BY method, operator, module;
