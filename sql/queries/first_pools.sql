-- The macros for the method that Arm's runner would run.

SELECT definition
FROM et_pools
WHERE method = (SELECT method FROM et_pools LIMIT 1);
