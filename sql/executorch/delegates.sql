-- Calls into backends.

INCLUDE PERFETTO MODULE executorch.instructions;

-- A basis as a number, so that max() finds the least certain.
CREATE PERFETTO FUNCTION _et_doubt(basis STRING)
RETURNS LONG AS
SELECT CASE $basis WHEN 'exact' THEN 0 WHEN 'modelled' THEN 1 WHEN 'at least' THEN 2 ELSE 3 END;

-- A sum with an unknown part is still a lower bound, unless nothing of it is known.
CREATE PERFETTO FUNCTION _et_basis_of_sum(size_bytes LONG, doubt LONG)
RETURNS STRING AS
SELECT CASE WHEN $size_bytes IS NULL THEN 'unknown' WHEN $doubt = 0 THEN 'exact' WHEN $doubt = 1 THEN 'modelled' ELSE 'at least' END;

CREATE PERFETTO TABLE _et_delegate_memory AS
SELECT extract_arg(arg_set_id, 'et_delegate_memory.operator_id') AS instruction_id, arg_set_id
FROM slice
WHERE category = 'et_delegate_memory'
ORDER BY instruction_id;

-- One row per delegate call. Its predicted figures are its own, as if it shared nothing with other delegates.
-- What a delegate holds once is 0 in its later calls: the blob, packed weights, tables and overhead.
CREATE PERFETTO TABLE et_delegates(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- Like `XnnpackBackend`.
  backend STRING,
  -- The size of the compiled blob. Weights stored as named data are not in it.
  blob_bytes LONG,
  -- Its working memory: in the arenas, from the temp allocator, or allocated by the backend. NULL when unknown.
  workspace_bytes LONG,
  -- The part of it that the runtime's temp allocator must supply, outside the arenas.
  temp_bytes LONG,
  -- The part of it that the backend allocates, on the heap or on the GPU.
  allocated_bytes LONG,
  -- What it needs besides in a second, faster memory.
  fast_scratch_bytes LONG,
  -- Its weights in the backend's own layout.
  packed_bytes LONG,
  -- Its indirection tables.
  table_bytes LONG,
  -- Its descriptors, and the rest of its heap.
  overhead_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`, for the least certain of its workspace and its weights.
  basis STRING,
  -- Why the basis is low.
  cause STRING,
  -- The accelerator and memory mode that it was compiled for.
  built_for STRING,
  -- The first call of the same delegate, which may be this one.
  first_call_id JOINID(et_instructions.id)
) AS
WITH calls AS (
  SELECT
    i.id, i.method, i.step, s.arg_set_id, m.arg_set_id AS memory,
    extract_arg(s.arg_set_id, 'et_operator.first_call_id') IS NULL AS is_first,
    extract_arg(s.arg_set_id, 'et_operator.scratch_bytes') AS temp_bytes,
    extract_arg(s.arg_set_id, 'et_operator.planned_scratch_bytes') AS planned_bytes,
    extract_arg(m.arg_set_id, 'et_delegate_memory.workspace_bytes') AS allocated_bytes,
    extract_arg(m.arg_set_id, 'et_delegate_memory.basis') AS basis
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  LEFT JOIN _et_delegate_memory AS m ON m.instruction_id = i.id
  WHERE i.kind = 'delegate'
)
SELECT
  id AS instruction_id,
  method,
  step,
  extract_arg(arg_set_id, 'et_operator.backend') AS backend,
  is_first * extract_arg(arg_set_id, 'et_operator.blob_bytes') AS blob_bytes,
  coalesce(
    temp_bytes + planned_bytes,
    iif(basis IN ('exact', 'modelled'), allocated_bytes + planned_bytes, NULL),
    nullif(planned_bytes, 0)
  ) AS workspace_bytes,
  temp_bytes,
  allocated_bytes,
  extract_arg(memory, 'et_delegate_memory.fast_scratch_bytes') AS fast_scratch_bytes,
  is_first * extract_arg(memory, 'et_delegate_memory.packed_bytes') AS packed_bytes,
  is_first * extract_arg(memory, 'et_delegate_memory.table_bytes') AS table_bytes,
  is_first * extract_arg(memory, 'et_delegate_memory.overhead_bytes') AS overhead_bytes,
  basis,
  extract_arg(memory, 'et_delegate_memory.cause') AS cause,
  extract_arg(memory, 'et_delegate_memory.built_for') AS built_for,
  coalesce(extract_arg(arg_set_id, 'et_operator.first_call_id'), id) AS first_call_id
FROM calls
ORDER BY instruction_id;
