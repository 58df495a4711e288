-- Tensors and their lifetimes.
-- @needs peak_tensors

INCLUDE PERFETTO MODULE executorch.arena_peaks;
INCLUDE PERFETTO MODULE executorch.selection;

CREATE PERFETTO TABLE _et_all_tensors AS
SELECT
  extract_arg(arg_set_id, 'et_tensor.id') AS id,
  extract_arg(arg_set_id, 'et_tensor.method') AS method,
  extract_arg(arg_set_id, 'et_tensor.mem_id') AS mem_id,
  extract_arg(arg_set_id, 'et_tensor.name') AS name,
  extract_arg(arg_set_id, 'et_tensor.kind') AS kind,
  extract_arg(arg_set_id, 'et_tensor.size_bytes') AS size_bytes,
  extract_arg(arg_set_id, 'et_tensor.shape') AS shape,
  extract_arg(arg_set_id, 'et_tensor.dtype') AS dtype,
  extract_arg(arg_set_id, 'et_tensor.module') AS module,
  extract_arg(arg_set_id, 'et_tensor.source') AS source,
  extract_arg(arg_set_id, 'et_tensor.producer_id') AS producer_id,
  coalesce(extract_arg(arg_set_id, 'et_tensor.dynamic'), 0) AS dynamic,
  slice.id AS slice_id,
  arg_set_id
FROM slice
WHERE category = 'et_tensor' AND _et_is_selected!(extract_arg(arg_set_id, 'et_tensor.method'))
ORDER BY id;

-- One row per allocation in an arena. Views and in-place results belong to the allocation that they alias.
CREATE PERFETTO TABLE et_tensors(
  -- What `tensor_id` columns refer to.
  id LONG,
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- Unique within the method. Without debug information it is made from the operator, like `add_3`.
  name STRING,
  -- `input`, `output`, `intermediate`, `state` or `scratch`; otherwise `allocation` or `preexisting`.
  kind STRING,
  -- Its first byte in the arena. In a profile, its address.
  offset LONG,
  -- Unaligned, at its upper-bound shape.
  size_bytes LONG,
  -- Like `[1, 3, 224, 224]`.
  shape STRING,
  -- Like `float32`.
  dtype STRING,
  -- The first step at which it is live.
  first_step LONG,
  -- The last step at which it is live.
  last_step LONG,
  -- The module that made or owns it.
  module STRING,
  -- `file:line` of the code that made it.
  source STRING,
  -- The operator that made it.
  operator STRING,
  -- That instruction, in `et_instructions`.
  producer_id JOINID(et_instructions.id),
  -- The whole stack, in `et_stacks`.
  stack_id JOINID(et_stacks.id),
  -- In a profile, the category of its first version.
  category STRING,
  -- Whether its shape is an upper bound.
  dynamic BOOL,
  -- Whether the file leaves open that it is an alias of another tensor.
  ambiguous BOOL,
  -- Whether it is state that several methods share.
  shared BOOL,
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id)
) AS
SELECT
  t.id,
  a.id AS arena_id,
  t.method,
  t.mem_id,
  t.name,
  t.kind,
  extract_arg(t.arg_set_id, 'et_tensor.offset') AS offset,
  t.size_bytes,
  t.shape,
  t.dtype,
  extract_arg(t.arg_set_id, 'et_tensor.first_step') AS first_step,
  extract_arg(t.arg_set_id, 'et_tensor.last_step') AS last_step,
  t.module,
  t.source,
  i.operator,
  t.producer_id,
  extract_arg(t.arg_set_id, 'et_tensor.stack_id') AS stack_id,
  extract_arg(t.arg_set_id, 'et_tensor.category') AS category,
  t.dynamic,
  coalesce(extract_arg(t.arg_set_id, 'et_tensor.ambiguous'), 0) AS ambiguous,
  coalesce(extract_arg(t.arg_set_id, 'et_tensor.shared'), 0) AS shared,
  t.slice_id
FROM _et_all_tensors AS t
CROSS JOIN et_arenas AS a ON a.method = t.method AND a.mem_id = t.mem_id
LEFT JOIN et_instructions AS i ON i.id = t.producer_id
ORDER BY t.id;

CREATE PERFETTO INDEX _et_tensors_by_arena ON et_tensors(arena_id);

-- Every tensor that an instruction can read or write: those of `et_tensors` and of `et_unplanned_tensors`.
CREATE PERFETTO VIEW et_all_tensors(
  -- What `tensor_id` columns refer to.
  id LONG,
  -- The method.
  method STRING,
  -- Unique within the method.
  name STRING,
  -- At its upper-bound shape.
  size_bytes LONG,
  -- Like `[1, 3, 224, 224]`.
  shape STRING,
  -- Like `float32`.
  dtype STRING,
  -- The module that made or owns it.
  module STRING,
  -- `file:line` of the code that made it.
  source STRING
) AS
SELECT id, method, name, size_bytes, shape, dtype, module, source FROM _et_all_tensors;

-- Inputs, outputs and state that are in no arena, because the caller supplies their memory.
CREATE PERFETTO VIEW et_unplanned_tensors(
  -- Numbered along with `et_tensors`.
  id LONG,
  -- The method.
  method STRING,
  -- Unique within the method.
  name STRING,
  -- `input`, `output` or `state`. An `intermediate` has no bound, and the runtime allocates it.
  kind STRING,
  -- At its upper-bound shape.
  size_bytes LONG,
  -- Like `[1, 3, 224, 224]`.
  shape STRING,
  -- Like `float32`.
  dtype STRING,
  -- Whether its shape is an upper bound.
  dynamic BOOL
) AS
SELECT id, method, name, kind, size_bytes, shape, dtype, dynamic
FROM _et_all_tensors
WHERE mem_id IS NULL;

-- Where an in-place operator moved a profiled tensor to another category.
CREATE PERFETTO TABLE et_category_changes(
  -- The tensor, in `et_tensors`.
  tensor_id LONG,
  -- The step from which the category holds.
  step LONG,
  -- The new category.
  category STRING
) AS
SELECT
  extract_arg(arg_set_id, 'et_category_change.tensor_id') AS tensor_id,
  extract_arg(arg_set_id, 'et_category_change.step') AS step,
  extract_arg(arg_set_id, 'et_category_change.category') AS category
FROM slice
WHERE slice.category = 'et_category_change'
ORDER BY tensor_id, step;
