-- Rules about work that a backend did not take, or does badly. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.compute;
INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.work;

-- The patterns whose kernels multiply so much that they will be slow, whether or not a dump shows it. A kernel is tens
-- of times slower than a delegate, so a twentieth of a method's arithmetic is enough.
CREATE PERFETTO TABLE _et_heavy_patterns AS
WITH wholes AS MATERIALIZED (
  SELECT method, sum(macs) AS macs FROM et_compute GROUP BY method
)
SELECT m.pattern_id, sum(c.macs) AS macs
FROM _et_pattern_instructions AS m
CROSS JOIN et_compute AS c ON c.instruction_id = m.instruction_id
CROSS JOIN wholes AS w ON w.method = c.method
WHERE m.kind IN ('no_delegate', 'fallback_operator')
GROUP BY m.pattern_id
HAVING sum(c.macs) >= max(100000, w.macs / 20);

CREATE PERFETTO VIEW _et_finding_no_delegate AS
SELECT
  p.method, NULL AS buffer_id, 'time' AS resource, p.written_bytes AS size_bytes, t.time, NULL AS saving,
  printf('Nothing is delegated, so plain CPU kernels do %,d multiply-accumulates, often tens of times slower', h.macs)
    || coalesce('. ' || upper(substr(p.reason, 1, 1)) || substr(p.reason, 2), '') AS finding,
  p.remedy AS advice
FROM _et_heavy_patterns AS h
CROSS JOIN _et_patterns AS p ON p.id = h.pattern_id
LEFT JOIN _et_pattern_times AS t ON t.pattern_id = p.id
WHERE p.kind = 'no_delegate' AND p.method NOT IN (SELECT method FROM _et_training_methods);

-- Written with bmm, attention stays inside XNNPACK, whose workspace must then hold one copy of the scores.
-- For other backends no saving of RAM is promised.
CREATE PERFETTO TABLE _et_attention_costs AS
WITH workspaces AS (
  SELECT method, max(allocated_bytes) AS size_bytes FROM et_delegates
  WHERE instruction_id IN (SELECT instruction_id FROM _et_cpu_delegates)
  GROUP BY method
), scores AS MATERIALIZED (
  SELECT buffer_id, max(size_bytes) AS size_bytes FROM _et_claimed_tensors WHERE rule = 'decomposed_attention' GROUP BY buffer_id
)
SELECT c.method, c.buffer_id, 'ram' AS resource, c.size_bytes, NULL AS time, c.saving - max(0, s.size_bytes - w.size_bytes) AS saving
FROM _et_claims AS c
CROSS JOIN scores AS s ON s.buffer_id = c.buffer_id
LEFT JOIN workspaces AS w ON w.method = c.method
WHERE c.rule = 'decomposed_attention'
UNION ALL
SELECT method, NULL, 'time', written_bytes, time, time FROM _et_pattern_times WHERE kind = 'decomposed_attention';

-- The kernels that come with decomposed attention, and its scores in the arena. It names the largest attention.
CREATE PERFETTO VIEW _et_finding_decomposed_attention AS
SELECT
  c.method, c.buffer_id, c.resource, c.size_bytes, c.time, c.saving,
  'Attention' || _et_at_line(p.source) || ' is decomposed: where, eq, any and expand_copy '
    || iif(c.method IN (SELECT method FROM et_delegates), 'fall back to', 'run as') || ' CPU kernels that copy its '
    || p.score_shape || ' scores' AS finding,
  'Replace scaled_dot_product_attention with torch.bmm, softmax and torch.bmm, which need none of those' AS advice
FROM _et_attention_costs AS c
CROSS JOIN _et_patterns AS p ON p.method = c.method AND p.kind = 'decomposed_attention';

-- An operator that no backend took: by its time or its arithmetic, or by the tensors that its graph breaks put in the
-- arena. Those tensors may move to the backend's own memory, and what replaces it takes time, so no saving is promised.
CREATE PERFETTO VIEW _et_finding_fallback_operator AS
WITH operators AS MATERIALIZED (
  SELECT
    p.id, p.method, t.time, p.written_bytes AS size_bytes,
    p.subject || _et_at_line(iif(t.slowest_time >= 0, t.slowest_source, p.source)) || ' fell back to a CPU kernel'
      || iif(p.in_float, ' in float', '')
      || iif(p.graph_breaks > 0, ', in ' || _et_count_of(p.graph_breaks, 'graph break'), '')
      || coalesce(': ' || p.reason, '') AS finding,
    coalesce(p.remedy, 'Rewrite it with operators, arguments and types that the backend takes') AS advice
  FROM _et_patterns AS p
  LEFT JOIN _et_pattern_times AS t ON t.pattern_id = p.id
  WHERE p.kind = 'fallback_operator'
)
SELECT method, NULL AS buffer_id, 'time' AS resource, size_bytes, time, NULL AS saving, finding, advice
FROM operators
WHERE time IS NOT NULL OR id IN (SELECT pattern_id FROM _et_heavy_patterns)
UNION ALL
SELECT c.method, c.buffer_id, 'ram', c.size_bytes, NULL, NULL, o.finding, o.advice
FROM _et_claims AS c
CROSS JOIN operators AS o ON o.id = c.pattern_id;

-- In that layout, adaptive_avg_pool2d to one pixel is exported with an as_strided, which no backend takes.
CREATE PERFETTO VIEW _et_finding_layout_transposes AS
WITH costs AS (
  SELECT x.method, NULL AS buffer_id, 'time' AS resource, sum(x.output_bytes) AS size_bytes, sum(t.time_per_run) AS time,
    sum(t.time_per_run) AS saving
  FROM _et_image_transposes AS x
  CROSS JOIN et_work_time AS t ON t.instruction_id = x.instruction_id AND t.layer = x.layer
  WHERE t.is_main_phase
  GROUP BY x.method
  UNION ALL
  SELECT method, buffer_id, 'ram', size_bytes, NULL, saving FROM _et_claims WHERE rule = 'layout_transposes'
)
SELECT
  *, 'XNNPACK transposes the method''s images to and from its own layout' AS finding,
  iif(
    method IN (SELECT method FROM et_layers WHERE operator IN ('mean', 'average_pooling') AND output_shape GLOB '[[]*, 1, 1, *'),
    'Write each AdaptiveAvgPool2d(1) as x.mean((2, 3), keepdim=True), or it will break the graph. Then export',
    'Export'
  ) || ' with inputs in torch.channels_last, and have the application supply and read that layout. '
    || 'Keep that only if diff shows no new partitions, and check passes' AS advice
FROM costs;

CREATE PERFETTO VIEW _et_finding_large_tables AS
WITH largest AS (
  SELECT max(table_bytes) AS table_bytes, operator || _et_at_line(source) AS layer FROM et_layers
)
SELECT
  NULL AS method, NULL AS buffer_id, 'ram' AS resource, p.size_bytes, NULL AS time, NULL AS saving,
  'Convolutions, pools and resizes keep ' || _et_size(p.size_bytes) || ' of tables, with pointers for each pixel'
    || coalesce('; the largest, ' || _et_size(l.table_bytes) || ', is of ' || l.layer, '') AS finding,
  'Run on a smaller image, or on tiles of it' AS advice
FROM et_ram_parts AS p, et_totals AS t, largest AS l
WHERE p.part = 'delegate_tables' AND t.part = 'ram_total' AND _et_over_a_fifth(p.size_bytes, t.size_bytes);
