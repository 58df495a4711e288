-- The loader that the RAM is predicted for.

SELECT loader FROM et_assumptions;
