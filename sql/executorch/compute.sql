-- What each kernel call and layer computes and moves. A trace from before 0.2.0 has no rows here.
-- @needs work

INCLUDE PERFETTO MODULE executorch.layers;

-- One row per kernel call and layer, and per delegate call whose layers are not known.
-- The pieces that `optimize` made of one are added up at the first, as in `et_whole_time`.
CREATE PERFETTO TABLE et_compute(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction.
  layer LONG,
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- The operator.
  operator STRING,
  -- The module.
  module STRING,
  -- The source line.
  source STRING,
  -- The multiply-accumulates of one call, if it is a convolution, a matrix product or attention. NULL when unknown.
  macs LONG,
  -- The least that one call moves: each operand and weight read once, and each result written once.
  moved_bytes LONG,
  -- Whether those two are upper bounds, since a shape or the filled part of a cache can be smaller.
  dynamic BOOL,
  -- How many pieces it has. NULL if it is not split.
  pieces LONG
) AS
WITH calls AS MATERIALIZED (
  SELECT
    i.*, extract_arg(s.arg_set_id, 'et_operator.macs') AS macs,
    extract_arg(s.arg_set_id, 'et_operator.moved_bytes') AS moved_bytes,
    coalesce(extract_arg(s.arg_set_id, 'et_operator.dynamic'), 0) AS dynamic
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  WHERE extract_arg(s.arg_set_id, 'et_operator.moved_bytes') IS NOT NULL
), work AS (
  SELECT first_piece_id, NULL AS first_piece_layer, method, step, operator, module, source, macs, moved_bytes, dynamic
  FROM calls
  WHERE id NOT IN (SELECT instruction_id FROM et_layers)
  UNION ALL
  SELECT
    l.first_piece_id, l.first_piece_layer, l.method, l.step, l.operator, coalesce(l.module, c.module), l.source,
    extract_arg(s.arg_set_id, 'et_layer.macs'), extract_arg(s.arg_set_id, 'et_layer.moved_bytes'),
    c.dynamic OR coalesce(extract_arg(s.arg_set_id, 'et_layer.dynamic'), 0)
  FROM calls AS c
  CROSS JOIN et_layers AS l ON l.instruction_id = c.id
  CROSS JOIN slice AS s ON s.id = l.slice_id
)
SELECT
  first_piece_id AS instruction_id, first_piece_layer AS layer, method, min(step) AS step, operator, module, source,
  sum(macs) AS macs, sum(moved_bytes) AS moved_bytes, max(dynamic) AS dynamic, nullif(count(), 1) AS pieces
FROM work
GROUP BY first_piece_id, first_piece_layer
ORDER BY first_piece_id, first_piece_layer;
