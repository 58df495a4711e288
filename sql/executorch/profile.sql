-- What only a PyTorch profile or a CUDA snapshot has.

INCLUDE PERFETTO MODULE executorch.arena_peaks;

-- The counter of each category, wherever it changes.
CREATE PERFETTO TABLE et_category_bytes(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- `parameter`, `optimizer_state`, `input`, `temporary`, `activation`, `gradient`, `autograd_detail` or `unknown`.
  category STRING,
  -- The step from which the size holds.
  step LONG,
  -- The live bytes of that category.
  size_bytes LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_category_sample.arena_id') AS arena_id,
  extract_arg(arg_set_id, 'et_category_sample.category') AS category,
  extract_arg(arg_set_id, 'et_category_sample.step') AS step,
  CAST(value AS INTEGER) AS size_bytes
FROM counter
WHERE extract_arg(arg_set_id, 'et_category_sample.arena_id') IS NOT NULL
ORDER BY arena_id, category, step;

-- What a caching allocator had taken from its device, wherever that changes.
CREATE PERFETTO TABLE et_reserved_bytes(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The step from which the size holds.
  step LONG,
  -- Live bytes and cached ones.
  size_bytes LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_reserved_sample.arena_id') AS arena_id,
  extract_arg(arg_set_id, 'et_reserved_sample.step') AS step,
  CAST(value AS INTEGER) AS size_bytes
FROM counter
WHERE extract_arg(arg_set_id, 'et_reserved_sample.arena_id') IS NOT NULL
ORDER BY arena_id, step;

CREATE PERFETTO TABLE _et_failures AS
SELECT id AS slice_id, ts, arg_set_id, extract_arg(arg_set_id, 'et_out_of_memory.step') AS step
FROM slice
WHERE category = 'et_out_of_memory'
ORDER BY slice_id;

CREATE PERFETTO INDEX _et_live_bytes_by_step ON et_live_bytes(arena_id, step);

-- Each allocation that failed, with what its device held just before.
CREATE PERFETTO TABLE et_out_of_memory(
  -- The device, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- Its mem_id.
  mem_id LONG,
  -- The step.
  step LONG,
  -- When it happened.
  ts TIMESTAMP,
  -- What was asked for.
  requested_bytes LONG,
  -- What the device still had.
  device_free_bytes LONG,
  -- What was in use.
  live_bytes LONG,
  -- What the allocator held, in use or cached.
  reserved_bytes LONG,
  -- `file:line` of the code that asked.
  source STRING,
  -- The whole stack, in `et_stacks`.
  stack_id JOINID(et_stacks.id)
) AS
WITH changes AS (
  SELECT
    extract_arg(arg_set_id, 'et_reserved_sample.arena_id') AS arena_id,
    extract_arg(arg_set_id, 'et_reserved_sample.step') AS step,
    id AS change_id
  FROM counter
  WHERE EXISTS (SELECT 1 FROM _et_failures) AND extract_arg(arg_set_id, 'et_reserved_sample.arena_id') IS NOT NULL
), moments AS (
  SELECT arena_id, step, change_id, NULL AS failure_id FROM changes
  UNION ALL
  SELECT a.id, f.step, NULL, f.slice_id
  FROM _et_failures AS f
  LEFT JOIN et_arenas AS a ON a.mem_id = extract_arg(f.arg_set_id, 'et_out_of_memory.mem_id')
), placed AS (
  -- Several changes can share a step, and the last holds. One at the step of a failure came after it.
  SELECT *, max(change_id) OVER (PARTITION BY arena_id ORDER BY step, failure_id IS NULL) AS last_change_id FROM moments
)
SELECT
  p.arena_id, extract_arg(f.arg_set_id, 'et_out_of_memory.mem_id') AS mem_id, f.step, f.ts,
  extract_arg(f.arg_set_id, 'et_out_of_memory.requested_bytes') AS requested_bytes,
  extract_arg(f.arg_set_id, 'et_out_of_memory.device_free_bytes') AS device_free_bytes,
  (
    SELECT l.live_bytes FROM et_live_bytes AS l
    WHERE l.arena_id = p.arena_id AND l.step <= p.step
    ORDER BY l.step DESC LIMIT 1
  ) AS live_bytes,
  (SELECT CAST(c.value AS INTEGER) FROM counter AS c WHERE c.id = p.last_change_id) AS reserved_bytes,
  extract_arg(f.arg_set_id, 'et_out_of_memory.source') AS source,
  extract_arg(f.arg_set_id, 'et_out_of_memory.stack_id') AS stack_id
FROM placed AS p
CROSS JOIN _et_failures AS f ON f.slice_id = p.failure_id
ORDER BY f.slice_id;

-- Memory over each training or inference step: the profiler's own steps, or else those of the optimizer.
CREATE PERFETTO TABLE et_step_memory(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- Like `ProfilerStep#3`.
  period STRING,
  -- Its last step, in the sense of `et_live_bytes`.
  last_step LONG,
  -- The most that was live during it.
  peak_bytes LONG,
  -- What was still live when it ended.
  held_bytes LONG,
  -- That, less what was live when it began.
  growth_bytes LONG
) AS
WITH periods AS (
  SELECT a.id AS arena_id, s.name AS period,
    extract_arg(s.arg_set_id, 'et_period.first_step') AS first_step,
    extract_arg(s.arg_set_id, 'et_period.last_step') AS last_step
  FROM slice AS s
  CROSS JOIN et_arenas AS a
  WHERE s.category = 'et_period'
), moments AS (
  SELECT arena_id, step, live_bytes, NULL AS period, NULL AS first_step FROM et_live_bytes
  WHERE EXISTS (SELECT 1 FROM periods)
  UNION ALL SELECT arena_id, max(0, first_step - 1), NULL, period, first_step FROM periods
  UNION ALL SELECT arena_id, last_step, NULL, period, first_step FROM periods
), grouped AS (
  -- Each boundary joins the sample before it.
  SELECT *, count(live_bytes) OVER (PARTITION BY arena_id ORDER BY step) AS sample FROM moments
), boundaries AS (
  SELECT *, max(live_bytes) OVER (PARTITION BY arena_id, sample) AS held FROM grouped
), spans AS (
  SELECT arena_id, period, first_step, step AS last_step, held,
    lag(held) OVER (PARTITION BY arena_id, period, first_step ORDER BY step) AS held_before
  FROM boundaries
  WHERE period IS NOT NULL
)
SELECT
  s.arena_id, s.period, s.last_step,
  max(s.held_before, coalesce((
    SELECT max(l.live_bytes) FROM et_live_bytes AS l
    WHERE l.arena_id = s.arena_id AND l.step >= s.first_step AND l.step <= s.last_step
  ), 0)) AS peak_bytes,
  s.held AS held_bytes,
  s.held - s.held_before AS growth_bytes
FROM spans AS s
WHERE s.held_before IS NOT NULL
ORDER BY s.arena_id, s.last_step;
