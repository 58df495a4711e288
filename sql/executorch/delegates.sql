-- Calls into backends.

INCLUDE PERFETTO MODULE executorch.instructions;

-- One row per delegate call.
CREATE PERFETTO TABLE et_delegates(
  -- The instruction, in `et_instructions`.
  instruction_id LONG,
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- Like `XnnpackBackend`.
  backend STRING,
  -- The size of the compiled blob. Weights stored as named data are not in it.
  blob_bytes LONG,
  -- Working memory for the call, in and outside the arenas. NULL when the file does not tell.
  scratch_bytes LONG,
  -- The part of it that the runtime's temp allocator must supply, outside the arenas.
  temp_bytes LONG
) AS
WITH calls AS (
  SELECT
    i.id, i.method, i.step, s.arg_set_id,
    extract_arg(s.arg_set_id, 'et_operator.scratch_bytes') AS temp_bytes,
    extract_arg(s.arg_set_id, 'et_operator.planned_scratch_bytes') AS planned_bytes
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  WHERE i.kind = 'delegate'
)
SELECT
  id AS instruction_id,
  method,
  step,
  extract_arg(arg_set_id, 'et_operator.backend') AS backend,
  extract_arg(arg_set_id, 'et_operator.blob_bytes') AS blob_bytes,
  coalesce(temp_bytes + planned_bytes, nullif(planned_bytes, 0)) AS scratch_bytes,
  temp_bytes
FROM calls
ORDER BY instruction_id;
