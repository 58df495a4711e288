-- The memory lines in a log of Arm's runner, beside their prediction.
--
-- Pass the log with the program. Without one, this shows what the lines should say.
-- @predicted
-- @empty This report needs a program, with the target cortex-m.

INCLUDE PERFETTO MODULE executorch.firmware;

SELECT method, name, predicted_bytes, measured_bytes, measured_bytes - predicted_bytes AS difference_bytes
FROM et_runner_figures;
