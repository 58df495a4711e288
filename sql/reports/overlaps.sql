-- Where the plan makes a read find the wrong bytes, or leaves its arena. No rows means a sound plan.
--
-- This is the detail behind a verdict of check.
-- @needs nothing
-- @question better 4
-- @example tests/samples/inputs/cond_twice.pte
-- @columns method mem_id
-- @column severity `error` if results are wrong on some path, or `warning` if the input cannot settle that.
-- @column kind `overwritten`, `changed`, `unwritten`, `misplaced`, `on operand`, `on result` or `outside`.
-- @column step The step at which the bytes go wrong.
-- @column read_step The step that reads the wrong bytes.
-- @column overlap_bytes How many bytes are shared, unwritten or outside the arena.
-- @column problem The fault, in words.
-- @column tensor The tensor whose bytes are wrong.
-- @column tensor_offset Its first byte.
-- @column tensor_bytes Its size.
-- @column tensor_last_step The last step at which it is live.
-- @column tensor_source The line of your model that made the first tensor.
-- @column other_tensor The tensor that lands on it, if there is one.
-- @column other_offset That tensor's first byte.
-- @column other_bytes That tensor's size.
-- @column other_source The line that made the other.
-- @column effect What goes wrong at run time.
-- @column remedy How to export around it.

INCLUDE PERFETTO MODULE executorch.conflicts;

SELECT
  c.method, c.mem_id, c.severity, c.kind, c.step, c.read_step, c.overlap_bytes, c.problem,
  t.name AS tensor, t.offset AS tensor_offset, t.size_bytes AS tensor_bytes, t.last_step AS tensor_last_step,
  t.source AS tensor_source, o.name AS other_tensor, o.offset AS other_offset, o.size_bytes AS other_bytes,
  o.source AS other_source, c.effect, c.remedy
FROM et_conflicts AS c
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
LEFT JOIN et_tensors AS o ON o.id = c.other_tensor_id
ORDER BY c.arena_id, c.step, t.id;
