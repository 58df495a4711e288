-- The memory lines in a log of Arm's runner, beside their prediction.
--
-- Pass the log with the program. Without one, this shows what the lines should say.
-- @needs nothing
-- @question fit 8
-- @example examples/ethos_u/first.pte
-- @predicted
-- @empty This report needs a program, with the target cortex-m.
-- @columns method
-- @column name The name that the log gives the figure.
-- @column predicted_bytes What the log should say.
-- @column measured_bytes What it said.
-- @column difference_bytes Measured less predicted.

INCLUDE PERFETTO MODULE executorch.firmware;

SELECT method, name, predicted_bytes, measured_bytes, measured_bytes - predicted_bytes AS difference_bytes
FROM et_runner_figures;
