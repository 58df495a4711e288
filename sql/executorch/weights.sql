-- The weights that a program stores, and what uses them.

INCLUDE PERFETTO MODULE executorch.instructions;

-- One row per stored weight: a constant, named data, initial state, or a filter, bias or scales in an XNNPACK or
-- Vulkan blob. Data that layers or methods share counts once.
CREATE PERFETTO TABLE et_weights(
  -- Unique within the trace.
  id LONG,
  -- The parameter's name, with the ETRecord or a live program. Otherwise `stored_name`.
  name STRING,
  -- The path of the module that holds all its users.
  module STRING,
  -- As stored, like `float32`, `int8` or XNNPACK's `qcint8`. NULL for data of a backend that we cannot read.
  dtype STRING,
  -- As stored: XNNPACK's filters are `[O, H, W, I]`.
  shape STRING,
  -- Its bytes, in the program or in a `.ptd`.
  size_bytes LONG,
  -- Where it lies, as in `et_file_parts`: `constant`, `named_data`, `initial_state`, `external` or `delegate`.
  part STRING,
  -- What the file calls it: a key, or an index with a type and a shape.
  stored_name STRING,
  -- Whether it is certain that no method uses it.
  is_unused BOOL,
  -- For a layer's filter, the embedding table whose values it repeats, perhaps in another type.
  copy_of JOINID(et_weights.id)
) AS
SELECT
  extract_arg(arg_set_id, 'et_weight.id') AS id,
  coalesce(extract_arg(arg_set_id, 'et_weight.name'), extract_arg(arg_set_id, 'et_weight.stored_name')) AS name,
  extract_arg(arg_set_id, 'et_weight.module') AS module,
  extract_arg(arg_set_id, 'et_weight.dtype') AS dtype,
  extract_arg(arg_set_id, 'et_weight.shape') AS shape,
  extract_arg(arg_set_id, 'et_weight.size_bytes') AS size_bytes,
  extract_arg(arg_set_id, 'et_weight.part') AS part,
  extract_arg(arg_set_id, 'et_weight.stored_name') AS stored_name,
  coalesce(extract_arg(arg_set_id, 'et_weight.is_unused'), 0) AS is_unused,
  extract_arg(arg_set_id, 'et_weight.copy_of') AS copy_of
FROM slice
WHERE category = 'et_weight'
ORDER BY id;

-- One row per weight and instruction or layer that takes it.
CREATE PERFETTO TABLE et_weight_uses(
  -- The weight, in `et_weights`.
  weight_id JOINID(et_weights.id),
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of that delegate call, in `et_layers`. NULL for a kernel, and for a delegate call as a whole.
  layer LONG
) AS
SELECT
  extract_arg(s.arg_set_id, 'et_weight_use.weight_id') AS weight_id,
  i.id AS instruction_id,
  extract_arg(s.arg_set_id, 'et_weight_use.layer') AS layer
FROM slice AS s
CROSS JOIN et_instructions AS i ON i.id = extract_arg(s.arg_set_id, 'et_weight_use.operator_id')
WHERE s.category = 'et_weight_use'
ORDER BY weight_id, instruction_id, layer;
