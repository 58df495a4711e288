-- What runs inside the delegates.

INCLUDE PERFETTO MODULE executorch.instructions;

-- One row per operator that an XNNPACK or Vulkan delegate runs, after the backend's own rewrites.
CREATE PERFETTO TABLE et_layers(
  -- The delegate call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The method.
  method STRING,
  -- The step of the delegate call.
  step LONG,
  -- From 0 within the call, in the order that they run.
  layer LONG,
  -- Like `convolution`, or `transpose (inserted)`.
  operator STRING,
  -- At its upper bound, and in the backend's own order: XNNPACK's images are `[N, H, W, C]`.
  output_shape STRING,
  -- Like `float32` or `qint8`.
  output_dtype STRING,
  -- The size of its results.
  output_bytes LONG,
  -- The type that it computes on. `qdint8` and `qduint8` are quantized in each run.
  input_dtype STRING,
  -- The type of its filter, or else of its first constant. NULL without one.
  weight_dtype STRING,
  -- Its constants as a file stores them: filter, bias and scales. Layers can share them.
  weight_bytes LONG,
  -- Its weights in RAM, in the backend's own layout. A call's layers add up to its figure in `et_delegates`, so it is 0
  -- in a later call of the same delegate.
  packed_bytes LONG,
  -- Its indirection tables, likewise. Both are predictions, and NULL when unknown.
  table_bytes LONG,
  -- Whether the backend added it to change a layout. It then has no module or line.
  inserted BOOL,
  -- The layer that makes its first computed argument. NULL if that comes from outside the call.
  input_layer LONG,
  -- The name of its graph node.
  node STRING,
  -- The path of its module.
  module STRING,
  -- `file:line` of the innermost frame outside torch.
  source STRING,
  -- Its whole stack, in `et_stacks`.
  stack_id JOINID(et_stacks.id),
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id),
  -- The call with the first of its pieces if `optimize` split it, or else its own.
  first_piece_id JOINID(et_instructions.id),
  -- That piece's number in that call.
  first_piece_layer LONG,
  -- With a weight cache, the layers of a process that have one key share their packed weights. NULL for those that cannot.
  cache_key STRING
) AS
SELECT
  i.id AS instruction_id,
  i.method,
  i.step,
  extract_arg(s.arg_set_id, 'et_layer.layer') AS layer,
  s.name AS operator,
  extract_arg(s.arg_set_id, 'et_layer.output_shape') AS output_shape,
  extract_arg(s.arg_set_id, 'et_layer.output_dtype') AS output_dtype,
  extract_arg(s.arg_set_id, 'et_layer.output_bytes') AS output_bytes,
  extract_arg(s.arg_set_id, 'et_layer.input_dtype') AS input_dtype,
  extract_arg(s.arg_set_id, 'et_layer.weight_dtype') AS weight_dtype,
  extract_arg(s.arg_set_id, 'et_layer.weight_bytes') AS weight_bytes,
  extract_arg(s.arg_set_id, 'et_layer.packed_bytes') AS packed_bytes,
  extract_arg(s.arg_set_id, 'et_layer.table_bytes') AS table_bytes,
  coalesce(extract_arg(s.arg_set_id, 'et_layer.inserted'), 0) AS inserted,
  extract_arg(s.arg_set_id, 'et_layer.reads[0]') AS input_layer,
  extract_arg(s.arg_set_id, 'et_layer.node') AS node,
  extract_arg(s.arg_set_id, 'et_layer.module') AS module,
  extract_arg(s.arg_set_id, 'et_layer.source') AS source,
  extract_arg(s.arg_set_id, 'et_layer.stack_id') AS stack_id,
  s.id AS slice_id,
  coalesce(extract_arg(s.arg_set_id, 'et_layer.first_piece_id'), i.id) AS first_piece_id,
  coalesce(extract_arg(s.arg_set_id, 'et_layer.first_piece_layer'), extract_arg(s.arg_set_id, 'et_layer.layer')) AS first_piece_layer,
  extract_arg(s.arg_set_id, 'et_layer.cache_key') AS cache_key
FROM slice AS s
CROSS JOIN et_instructions AS i ON i.id = extract_arg(s.arg_set_id, 'et_layer.operator_id')
WHERE s.category = 'et_layer'
ORDER BY i.id, layer;

CREATE PERFETTO INDEX _et_layers_by_place ON et_layers(instruction_id, layer);
