-- The kernels that a program needs.
-- @needs kernels

INCLUDE PERFETTO MODULE executorch.selection;

CREATE PERFETTO TABLE _et_method_kernels AS
SELECT name AS operator, extract_arg(arg_set_id, 'et_linked_kernel.calls') AS calls, arg_set_id
FROM slice
WHERE category = 'et_linked_kernel' AND _et_is_selected!(extract_arg(arg_set_id, 'et_linked_kernel.method'));

CREATE PERFETTO TABLE _et_kernel_dtypes AS
WITH distinct_dtypes AS (
  SELECT DISTINCT k.operator, a.string_value AS dtype
  FROM _et_method_kernels AS k
  CROSS JOIN args AS a ON a.arg_set_id = k.arg_set_id
  WHERE a.flat_key = 'et_linked_kernel.dtypes'
  ORDER BY k.operator, dtype
)
SELECT operator, group_concat(dtype, ', ') AS dtypes
FROM distinct_dtypes
GROUP BY operator;

-- One row per operator that the runtime must link, as ExecuTorch's `gen_oplist` lists them.
CREATE PERFETTO TABLE et_kernels(
  -- Like `aten::add.out`.
  operator STRING,
  -- The number of instructions that call it, in all methods.
  calls LONG,
  -- The types of the tensors that it takes and returns, like `float32, int64`. NULL if it takes only scalars.
  dtypes STRING
) AS
SELECT k.operator, sum(k.calls) AS calls, d.dtypes
FROM _et_method_kernels AS k
LEFT JOIN _et_kernel_dtypes AS d ON d.operator = k.operator
GROUP BY k.operator;
