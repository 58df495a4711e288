-- The tensors that are still held after a training step, largest first.
-- @needs nothing
-- @question profile 3
-- @example tests/samples/v1-profile.pftrace.gz
-- @param period The step, as step_memory names it. The default is the last.
-- @total size_bytes
-- @empty This report needs a PyTorch profile with profiler or optimizer steps.
-- @columns method mem_id
-- @column period The step after which it is held.
-- @columns name category
-- @column size_bytes Its size.
-- @columns shape first_step
-- @column operator The operator that made it.
-- @columns module source

INCLUDE PERFETTO MODULE executorch.profile;
INCLUDE PERFETTO MODULE executorch.tensors;

WITH chosen AS (
  SELECT arena_id, period, max(last_step) AS last_step
  FROM et_step_memory
  WHERE period = coalesce($period, period)
  GROUP BY arena_id
)
SELECT t.method, t.mem_id, c.period, t.name, t.category, t.size_bytes, t.shape, t.first_step, t.operator, t.module, t.source
FROM chosen AS c
CROSS JOIN et_tensors AS t ON t.arena_id = c.arena_id
WHERE c.last_step BETWEEN t.first_step AND t.last_step
ORDER BY t.arena_id, t.size_bytes DESC, t.id;
