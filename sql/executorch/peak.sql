-- What each buffer's peak is made of.

INCLUDE PERFETTO MODULE executorch.buffers;

-- Each allocation with the names that it is grouped by. A label in brackets stands in where the trace has no name.
CREATE PERFETTO VIEW et_labelled_allocations(
  -- The buffer, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- Its kind.
  kind STRING,
  -- The operator that made it, or else its kind, like `(input)`.
  operator STRING,
  -- Its module, `(top level)`, `(inserted by the backend)` or `(unknown)`.
  module STRING,
  -- Its source line, `(inserted by the backend)` or `(unknown)`.
  source STRING,
  -- As in `et_allocations`.
  size_bytes LONG,
  -- As in `et_allocations`.
  at_peak BOOL,
  -- As in `et_allocations`.
  counted_bytes LONG
) AS
SELECT
  buffer_id, kind, coalesce(operator, '(' || kind || ')') AS operator,
  iif(operator GLOB '* (inserted)', '(inserted by the backend)', et_module_label(module)) AS module,
  iif(operator GLOB '* (inserted)', '(inserted by the backend)', coalesce(source, '(unknown)')) AS source,
  size_bytes, at_peak, counted_bytes
FROM et_allocations;

-- Each peak split four ways. The parts of one split add up to the peak.
CREATE PERFETTO TABLE et_peak_breakdown(
  -- The buffer, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- The method.
  method STRING,
  -- `arena`, `workspace` or `device`.
  buffer STRING,
  -- The buffer's mem_id. A workspace has none.
  mem_id LONG,
  -- For a workspace, the step of its fullest call.
  call_step LONG,
  -- The buffer's peak.
  peak_live_bytes LONG,
  -- `kind`, `operator`, `module` or `source`.
  split STRING,
  -- The kind of the tensors, or the operator, module or line that made them.
  part STRING,
  -- How many tensors. NULL for an input that has counters but no lifetimes.
  tensors LONG,
  -- Their bytes.
  size_bytes LONG,
  -- Their share of the peak.
  percent DOUBLE
) AS
WITH live AS MATERIALIZED (
  SELECT buffer_id, kind, operator, module, source, 1 AS tensors, counted_bytes FROM et_labelled_allocations WHERE at_peak
  UNION ALL
  SELECT id, '(unknown)', '(unknown)', '(unknown)', '(unknown)', NULL, peak_live_bytes
  FROM et_buffers
  WHERE peak_live_bytes > 0 AND call_id IS NULL AND arena_id NOT IN (SELECT arena_id FROM et_peak_tensors)
), parts AS (
  SELECT buffer_id, 'kind' AS split, kind AS part, tensors, counted_bytes FROM live
  UNION ALL SELECT buffer_id, 'operator', operator, tensors, counted_bytes FROM live
  UNION ALL SELECT buffer_id, 'module', module, tensors, counted_bytes FROM live
  UNION ALL SELECT buffer_id, 'source', source, tensors, counted_bytes FROM live
)
SELECT
  b.id AS buffer_id, b.method, b.buffer, b.mem_id, iif(b.call_id IS NULL, NULL, b.peak_step) AS call_step,
  b.peak_live_bytes, p.split, p.part, sum(p.tensors) AS tensors, sum(p.counted_bytes) AS size_bytes,
  et_percent(sum(p.counted_bytes), b.peak_live_bytes) AS percent
FROM parts AS p
CROSS JOIN et_buffers AS b ON b.id = p.buffer_id
GROUP BY b.id, p.split, p.part;

-- How much of each peak of a program is sized by the upper bounds of dynamic shapes.
CREATE PERFETTO VIEW et_dynamic_bounds(
  -- The buffer, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- The bytes of the peak in tensors whose shape is an upper bound. NULL when unknown.
  dynamic_bytes LONG,
  -- The method's dynamic inputs, each with its bound.
  input_bounds STRING
) AS
WITH bounds AS MATERIALIZED (
  SELECT method, group_concat(name || ' ' || shape, ', ') AS input_bounds
  FROM _et_all_tensors
  WHERE kind = 'input' AND dynamic
  GROUP BY method
), sizes AS MATERIALIZED (
  SELECT buffer_id, sum(dynamic * counted_bytes) AS dynamic_bytes FROM et_allocations WHERE at_peak GROUP BY buffer_id
)
SELECT b.id AS buffer_id, iif(b.peak_live_bytes = 0, 0, s.dynamic_bytes) AS dynamic_bytes, i.input_bounds
FROM et_buffers AS b
LEFT JOIN sizes AS s ON s.buffer_id = b.id
LEFT JOIN bounds AS i ON i.method = b.method
WHERE b.size_bytes IS NOT NULL;

-- The free ranges of each planned arena at its peak. They add up to its slack.
CREATE PERFETTO TABLE et_holes(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The first free byte.
  offset LONG,
  -- How many are free.
  size_bytes LONG,
  -- `alignment`, `backend padding`, or `unused at the peak`.
  cause STRING,
  -- The live tensor right above it.
  next_tensor STRING
) AS
WITH taken AS (
  SELECT t.arena_id, t.offset AS low, t.offset + t.size_bytes AS high, t.name
  FROM et_peak_tensors AS p
  CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
  WHERE t.size_bytes > 0
  UNION ALL
  SELECT id, planned_bytes - padding_bytes, planned_bytes, NULL FROM et_arenas
), gaps AS (
  SELECT arena_id, low, name, coalesce(max(high) OVER (
    PARTITION BY arena_id ORDER BY low ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), 0) AS free_from
  FROM taken
)
SELECT
  g.arena_id,
  g.free_from AS offset,
  g.low - g.free_from AS size_bytes,
  iif(g.low - g.free_from < a.alignment, 'alignment', 'unused at the peak') AS cause,
  g.name AS next_tensor
FROM gaps AS g
CROSS JOIN et_arenas AS a ON a.id = g.arena_id
WHERE g.low > g.free_from AND a.planned_bytes IS NOT NULL
UNION ALL
SELECT id, planned_bytes - padding_bytes, padding_bytes, 'backend padding', NULL
FROM et_arenas
WHERE padding_bytes > 0;
