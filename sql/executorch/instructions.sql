-- What a method executes.

INCLUDE PERFETTO MODULE executorch.selection;

-- A trace that is made for one report packs its kernels as JSON, with one row for all the steps that are alike.
CREATE PERFETTO TABLE _et_packed_operators AS
WITH facts AS MATERIALIZED (
  SELECT
    extract_arg(arg_set_id, 'et_packed_operators.method') AS method,
    extract_arg(arg_set_id, 'et_packed_operators.first_id') AS first_id,
    extract_arg(arg_set_id, 'et_packed_operators.rows') AS packed
  FROM slice
  WHERE category = 'et_packed_operators'
)
SELECT
  f.method,
  f.first_id,
  json_extract(r.value, '$[0]') AS operator,
  json_extract(r.value, '$[1]') AS kind,
  json_extract(r.value, '$[2]') AS node,
  json_extract(r.value, '$[3]') AS module,
  json_extract(r.value, '$[4]') AS source,
  json_extract(r.value, '$[5]') AS source_lines,
  json_extract(r.value, '$[6]') AS stack_id,
  json_extract(r.value, '$[7]') AS jump_to,
  json_extract(r.value, '$[8]') AS steps
FROM facts AS f
CROSS JOIN json_each(f.packed) AS r;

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
  stack_id LONG,
  -- Where a jump goes when its condition is false.
  jump_to LONG,
  -- Its row in Perfetto's `slice` table.
  slice_id LONG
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
  slice.id AS slice_id
FROM slice
WHERE category = 'et_operator' AND _et_is_selected!(extract_arg(arg_set_id, 'et_operator.method'))
UNION ALL
SELECT
  p.first_id + s.value, p.method, s.value, p.operator, p.kind, p.node, p.module, p.source, p.source_lines, p.stack_id,
  p.jump_to, NULL
FROM _et_packed_operators AS p
CROSS JOIN json_each(p.steps) AS s
ORDER BY id;
