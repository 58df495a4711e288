-- What a method executes.

INCLUDE PERFETTO MODULE executorch.selection;

-- One row per instruction of a program, or per top-level operator call of a profile.
CREATE PERFETTO TABLE et_instructions(
  -- What `instruction_id` and `producer_id` columns refer to.
  id LONG,
  -- The method.
  method STRING,
  -- The instruction's index, from 0. In a profile, the step at which the call began.
  step LONG,
  -- Spelled `aten::convolution.out` or `delegate:XnnpackBackend`.
  operator STRING,
  -- `kernel`, `delegate`, `jump`, `move` or `free`.
  kind STRING,
  -- The name of its graph node.
  node STRING,
  -- The path of its module; empty for the model itself. For a delegate, the module around all its nodes.
  module STRING,
  -- `file:line` of the innermost frame outside torch. For a delegate, that of its first node.
  source STRING,
  -- How many source lines a delegate call stands for.
  source_lines LONG,
  -- Its whole stack, in `et_stacks`.
  stack_id JOINID(et_stacks.id),
  -- Where a jump goes when its condition is false.
  jump_to LONG,
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id),
  -- The first of its pieces if `optimize` split it, or else itself.
  first_piece_id LONG,
  -- Whether `optimize` added it, to slice, join or widen a tensor. It has the module and line of the step that it serves.
  is_added BOOL
) AS
SELECT
  extract_arg(arg_set_id, 'et_operator.id') AS id,
  extract_arg(arg_set_id, 'et_operator.method') AS method,
  extract_arg(arg_set_id, 'et_operator.step') AS step,
  coalesce(extract_arg(arg_set_id, 'et_operator.operator'), name) AS operator,
  coalesce(extract_arg(arg_set_id, 'et_operator.kind'), 'kernel') AS kind,
  extract_arg(arg_set_id, 'et_operator.node') AS node,
  extract_arg(arg_set_id, 'et_operator.module') AS module,
  extract_arg(arg_set_id, 'et_operator.source') AS source,
  extract_arg(arg_set_id, 'et_operator.source_lines') AS source_lines,
  extract_arg(arg_set_id, 'et_operator.stack_id') AS stack_id,
  extract_arg(arg_set_id, 'et_operator.jump_to') AS jump_to,
  slice.id AS slice_id,
  coalesce(extract_arg(arg_set_id, 'et_operator.first_piece_id'), extract_arg(arg_set_id, 'et_operator.id')) AS first_piece_id,
  coalesce(extract_arg(arg_set_id, 'et_operator.added'), 0) AS is_added
FROM slice
WHERE category = 'et_operator' AND _et_is_selected!(extract_arg(arg_set_id, 'et_operator.method'))
ORDER BY 1;
