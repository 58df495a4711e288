-- What each arena's peak is made of.

INCLUDE PERFETTO MODULE executorch.buffers;

CREATE PERFETTO TABLE _et_peak_parts AS
SELECT p.arena_id, t.id AS tensor_id, t.kind, coalesce(t.operator, '(' || t.kind || ')') AS operator,
  _et_module_label(t.module) AS module, coalesce(t.source, '(unknown)') AS source, t.dynamic, p.counted_bytes
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
UNION ALL
-- A source with counters but no lifetimes still has a peak to add up to.
SELECT u.arena_id, NULL, '(unknown)', '(unknown)', '(unknown)', '(unknown)', 0, u.peak_live_bytes
FROM et_peak_usage AS u
WHERE u.peak_live_bytes > 0 AND u.arena_id NOT IN (SELECT arena_id FROM et_peak_tensors);

-- Each peak split four ways. The parts of one split add up to the peak.
CREATE PERFETTO TABLE et_peak_breakdown(
  -- The arena, in `et_arenas`.
  arena_id LONG,
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- `kind`, `operator`, `module` or `source`.
  split STRING,
  -- The kind of the tensors, or the operator, module or line that made them.
  part STRING,
  -- How many tensors.
  tensors LONG,
  -- Their bytes.
  size_bytes LONG,
  -- Their share of the peak.
  percent DOUBLE
) AS
WITH parts AS (
  SELECT arena_id, 'kind' AS split, kind AS part, tensor_id, counted_bytes FROM _et_peak_parts
  UNION ALL SELECT arena_id, 'operator', operator, tensor_id, counted_bytes FROM _et_peak_parts
  UNION ALL SELECT arena_id, 'module', module, tensor_id, counted_bytes FROM _et_peak_parts
  UNION ALL SELECT arena_id, 'source', source, tensor_id, counted_bytes FROM _et_peak_parts
)
SELECT
  u.arena_id, u.method, u.mem_id, p.split, p.part,
  nullif(count(p.tensor_id), 0) AS tensors,
  sum(p.counted_bytes) AS size_bytes,
  _et_percent(sum(p.counted_bytes), u.peak_live_bytes) AS percent
FROM parts AS p
CROSS JOIN et_peak_usage AS u ON u.arena_id = p.arena_id
GROUP BY u.arena_id, p.split, p.part;

-- How much of each peak is sized by the upper bounds of dynamic shapes.
CREATE PERFETTO TABLE et_dynamic_bounds(
  -- The arena, in `et_arenas`.
  arena_id LONG,
  -- The bytes of the peak in tensors whose shape is an upper bound.
  dynamic_bytes LONG,
  -- The method's dynamic inputs, each with its bound.
  input_bounds STRING
) AS
WITH bounds AS (
  SELECT method, group_concat(name || ' ' || shape, ', ') AS input_bounds
  FROM _et_all_tensors
  WHERE kind = 'input' AND dynamic
  GROUP BY method
), sizes AS (
  SELECT arena_id, sum(dynamic * counted_bytes) AS dynamic_bytes FROM _et_peak_parts GROUP BY arena_id
)
SELECT a.id AS arena_id, coalesce(s.dynamic_bytes, 0) AS dynamic_bytes, b.input_bounds
FROM et_arenas AS a
LEFT JOIN sizes AS s ON s.arena_id = a.id
LEFT JOIN bounds AS b ON b.method = a.method
WHERE a.planned_bytes IS NOT NULL
ORDER BY a.id;

-- The free ranges of each planned arena at its peak. They add up to its slack.
CREATE PERFETTO TABLE et_holes(
  -- The arena, in `et_arenas`.
  arena_id LONG,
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
