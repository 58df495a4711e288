-- How a program is called.
-- @needs signatures

INCLUDE PERFETTO MODULE executorch.selection;

-- One row per input and output of each method.
CREATE PERFETTO TABLE et_signatures(
  -- The method.
  method STRING,
  -- `input` or `output`.
  direction STRING,
  -- Its place among the method's inputs or outputs, from 0.
  position LONG,
  -- Its keyword or its key in a dictionary, and else like `input_0`.
  name STRING,
  -- A tensor's type, like `float32`. Any other value is `int`, `float`, `bool`, `str`, `list` or `None`.
  dtype STRING,
  -- Like `[1, 3, 64, 64]`. NULL unless it is a tensor.
  shape STRING,
  -- Whether `shape` holds upper bounds.
  dynamic BOOL,
  -- Its dimensions from the outermost in memory to the innermost. `[0, 2, 3, 1]` is channels last.
  dim_order STRING
) AS
SELECT
  extract_arg(arg_set_id, 'et_parameter.method') AS method,
  extract_arg(arg_set_id, 'et_parameter.direction') AS direction,
  extract_arg(arg_set_id, 'et_parameter.position') AS position,
  extract_arg(arg_set_id, 'et_parameter.name') AS name,
  extract_arg(arg_set_id, 'et_parameter.dtype') AS dtype,
  extract_arg(arg_set_id, 'et_parameter.shape') AS shape,
  extract_arg(arg_set_id, 'et_parameter.dynamic') AS dynamic,
  extract_arg(arg_set_id, 'et_parameter.dim_order') AS dim_order
FROM slice
WHERE category = 'et_parameter' AND _et_is_selected!(extract_arg(arg_set_id, 'et_parameter.method'))
ORDER BY id;
