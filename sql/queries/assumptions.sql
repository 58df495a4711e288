-- The target and the assumptions in one line, if the trace has a prediction.

SELECT line FROM et_assumptions;
