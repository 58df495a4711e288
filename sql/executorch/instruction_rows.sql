-- Reads instructions from the trace, for a query that needs too few of them to make a table worth building.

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

CREATE PERFETTO VIEW _et_instruction_rows AS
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
CROSS JOIN json_each(p.steps) AS s;
