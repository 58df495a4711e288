-- What each method takes and returns.
--
-- The file does not say which dimensions of a dynamic tensor can shrink. The runtime takes any shape of that rank with
-- no more elements, but the model is right only for those that it was exported for.
-- @question file 7
-- @needs nothing
-- @example examples/decoder
-- @empty This report needs a program, or a trace that this version made of one.
-- @columns method
-- @column direction `input` or `output`.
-- @column position Its place among the method's inputs or outputs, from 0.
-- @column name Its keyword or its key in a dictionary, and else its position.
-- @column dtype A tensor's type, such as `float32`. Any other value is `int`, `float`, `bool`, `str`, `list` or `None`.
-- @columns shape
-- @column dynamic 1 if the shape holds upper bounds.
-- @column dim_order Its dimensions from the outermost in memory to the innermost. `[0, 2, 3, 1]` is channels last.

INCLUDE PERFETTO MODULE executorch.signatures;

SELECT method, direction, position, name, dtype, shape, dynamic, dim_order
FROM et_signatures;
