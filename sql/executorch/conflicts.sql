-- Faults in a memory plan.
-- @needs conflicts

INCLUDE PERFETTO MODULE executorch.tensors;

-- What the verifier found by following each arena's bytes. An arena lists its first 1,000 errors and its
-- first 1,000 warnings.
CREATE PERFETTO TABLE et_conflicts(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- The step at which the bytes go wrong.
  step LONG,
  -- The tensor whose bytes are wrong, in `et_tensors`.
  tensor_id LONG,
  -- The tensor that lands on it. NULL for a fault that concerns one tensor.
  other_tensor_id LONG,
  -- How many bytes are shared, unwritten, or outside the arena.
  overlap_bytes LONG,
  -- `error`, or `warning` when the input cannot tell whether results are wrong.
  severity STRING,
  -- The same in words.
  problem STRING,
  -- `overwritten`, `changed`, `unwritten`, `misplaced`, `on operand`, `on result` or `outside`.
  kind STRING,
  -- The step that reads the wrong bytes. One past the last step is the caller, or the next run.
  read_step LONG,
  -- What goes wrong at run time.
  effect STRING,
  -- How to export around it.
  remedy STRING
) AS
WITH marks AS (
  SELECT name, arg_set_id, extract_arg(arg_set_id, 'et_conflict.other_tensor_id') AS other_tensor_id
  FROM slice
  WHERE category = 'et_conflict'
)
SELECT
  t.arena_id,
  t.method,
  t.mem_id,
  extract_arg(m.arg_set_id, 'et_conflict.step') AS step,
  t.id AS tensor_id,
  m.other_tensor_id,
  extract_arg(m.arg_set_id, 'et_conflict.overlap_bytes') AS overlap_bytes,
  iif(extract_arg(m.arg_set_id, 'et_conflict.certain'), 'error', 'warning') AS severity,
  m.name AS problem,
  -- A trace from before the verifier has two kinds, and no explanation.
  coalesce(extract_arg(m.arg_set_id, 'et_conflict.kind'), iif(m.other_tensor_id IS NULL, 'outside', 'overwritten')) AS kind,
  extract_arg(m.arg_set_id, 'et_conflict.read_step') AS read_step,
  coalesce(extract_arg(m.arg_set_id, 'et_conflict.effect'), 'Results can be silently wrong') AS effect,
  coalesce(extract_arg(m.arg_set_id, 'et_conflict.remedy'), 'Check the .pte itself for the cause') AS remedy
FROM marks AS m
CROSS JOIN et_tensors AS t ON t.id = extract_arg(m.arg_set_id, 'et_conflict.tensor_id')
ORDER BY t.arena_id, step;
