-- Faults in a memory plan.

INCLUDE PERFETTO MODULE executorch.tensors;

-- Pairs of live tensors that share bytes, and tensors that leave their arena. Aliases and
-- the opposite arms of one cond are not conflicts. An arena lists its first 1,000 pairs.
CREATE PERFETTO TABLE et_conflicts(
  -- The arena, in `et_arenas`.
  arena_id LONG,
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- The first step at which it holds.
  step LONG,
  -- The tensor that was there first, in `et_tensors`.
  tensor_id LONG,
  -- The tensor that lands on it. NULL when the first one leaves its arena.
  other_tensor_id LONG,
  -- How many bytes are shared, or outside the arena.
  overlap_bytes LONG,
  -- `error`, or `warning` when it rests on an ambiguous lifetime.
  severity STRING,
  -- The same in words.
  problem STRING
) AS
SELECT
  t.arena_id,
  t.method,
  t.mem_id,
  extract_arg(s.arg_set_id, 'et_conflict.step') AS step,
  t.id AS tensor_id,
  extract_arg(s.arg_set_id, 'et_conflict.other_tensor_id') AS other_tensor_id,
  extract_arg(s.arg_set_id, 'et_conflict.overlap_bytes') AS overlap_bytes,
  iif(extract_arg(s.arg_set_id, 'et_conflict.certain'), 'error', 'warning') AS severity,
  s.name AS problem
FROM slice AS s
CROSS JOIN et_tensors AS t ON t.id = extract_arg(s.arg_set_id, 'et_conflict.tensor_id')
WHERE s.category = 'et_conflict'
ORDER BY 1, 4;
