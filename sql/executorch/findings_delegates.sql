-- Rules about work that a backend did not take, or does badly. `executorch.findings` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.work;

-- Written with bmm, attention stays inside XNNPACK, whose workspace must then hold one copy of the scores.
-- For other backends no saving of RAM is promised.
CREATE PERFETTO TABLE _et_attention_costs AS
WITH workspaces AS (
  SELECT method, max(allocated_bytes) AS size_bytes FROM et_delegates WHERE backend = 'XnnpackBackend' GROUP BY method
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
WITH shares AS MATERIALIZED (
  SELECT c.method, CAST(round(et_percent(c.time, m.time)) AS INTEGER) AS percent
  FROM _et_attention_costs AS c
  CROSS JOIN _et_method_times AS m ON m.method = c.method
  WHERE c.resource = 'time'
)
SELECT
  c.method, c.buffer_id, c.resource, c.size_bytes, c.time, c.saving,
  'Attention' || _et_at_line(p.source) || ' is decomposed: where, eq, any and expand_copy '
    || iif(c.method IN (SELECT method FROM et_delegates), 'fall back to', 'run as') || ' CPU kernels that copy its '
    || p.score_shape || ' scores' || coalesce(' and take ' || s.percent || '% of the time', '') AS finding,
  'Replace scaled_dot_product_attention with torch.bmm, softmax and torch.bmm, which need none of those' AS advice
FROM _et_attention_costs AS c
CROSS JOIN _et_patterns AS p ON p.method = c.method AND p.kind = 'decomposed_attention'
LEFT JOIN shares AS s ON s.method = c.method;

-- An operator that no backend took: by its time, or by the tensors that its graph breaks put in the arena.
-- Those tensors may move to the backend's own memory, and what replaces it takes time, so no saving is promised.
CREATE PERFETTO VIEW _et_finding_fallback_operator AS
WITH operators AS MATERIALIZED (
  SELECT
    p.method, p.subject AS blamed, t.time, p.written_bytes AS size_bytes,
    p.subject || _et_at_line(iif(t.slowest_time >= 0, t.slowest_source, p.source)) || ' fell back to a CPU kernel'
      || iif(p.in_float, ' in float', '')
      || iif(p.graph_breaks > 0, ', in ' || _et_count_of(p.graph_breaks, 'graph break'), '') AS finding,
    'Rewrite it with operators, arguments and types that the backend takes' AS advice
  FROM _et_patterns AS p
  LEFT JOIN _et_pattern_times AS t ON t.pattern_id = p.id
  WHERE p.kind = 'fallback_operator'
)
SELECT method, NULL AS buffer_id, 'time' AS resource, size_bytes, time, NULL AS saving, finding, advice
FROM operators
WHERE time IS NOT NULL
UNION ALL
SELECT c.method, c.buffer_id, 'ram', c.size_bytes, NULL, NULL, o.finding, o.advice
FROM _et_claims AS c
CROSS JOIN operators AS o ON o.method = c.method AND o.blamed = c.subject
WHERE c.rule = 'fallback_operator';

-- XNNPACK transposes an image that the method takes, and the one that the same call returns. Its other transposes
-- do not depend on the input's layout.
CREATE PERFETTO VIEW _et_finding_layout_transposes AS
WITH calls AS MATERIALIZED (
  SELECT d.instruction_id, max(p.kind = 'image_output') AS makes_output
  FROM _et_pattern_instructions AS p
  CROSS JOIN et_delegates AS d ON d.instruction_id = p.instruction_id
  WHERE p.kind IN ('image_input', 'image_output') AND d.backend = 'XnnpackBackend'
  GROUP BY d.instruction_id
), transposes AS (
  SELECT
    l.method, l.instruction_id, l.layer, l.output_bytes, l.input_layer IS NULL AS is_first,
    c.makes_output AND (l.instruction_id, l.layer) NOT IN (
      SELECT instruction_id, input_layer FROM et_layers WHERE input_layer IS NOT NULL
    ) AS is_last
  FROM calls AS c
  CROSS JOIN et_layers AS l ON l.instruction_id = c.instruction_id
  WHERE l.inserted AND l.operator GLOB 'transpose*'
), times AS MATERIALIZED (
  SELECT instruction_id, layer, time_per_run FROM et_work_time
  WHERE is_main_phase AND instruction_id IN (SELECT instruction_id FROM calls)
)
SELECT
  x.method, NULL AS buffer_id, 'time' AS resource, sum(x.output_bytes) AS size_bytes, sum(t.time_per_run) AS time,
  sum(t.time_per_run) AS saving,
  'XNNPACK transposes the method''s images to and from its own layout' AS finding,
  'Export with inputs in torch.channels_last, and have the application supply and read that layout' AS advice
FROM transposes AS x
CROSS JOIN times AS t ON t.instruction_id = x.instruction_id AND t.layer = x.layer
WHERE x.is_first OR x.is_last
GROUP BY x.method
HAVING max(x.is_first);
