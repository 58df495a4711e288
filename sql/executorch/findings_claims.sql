-- How far a buffer's peak would fall without a rule's tensors.
-- @needs live_bytes

INCLUDE PERFETTO MODULE executorch.findings_layouts;
INCLUDE PERFETTO MODULE executorch.findings_shares;

-- The largest tensor of a peak that is left, if it has a fixed shape and is over a fifth of the whole.
-- A dequantized tensor is there for the sake of another operator, and scores in a workspace belong to their attention.
CREATE PERFETTO TABLE _et_large_tensors AS
SELECT buffer_id, buffer, max(size_bytes) AS size_bytes, name, operator, dtype, shape, source
FROM _et_at_peak
WHERE kind IN ('intermediate', 'allocation') AND NOT dynamic AND 5 * counted_bytes > whole_bytes
  AND coalesce(operator, '') NOT GLOB '*::dequantize_per_*'
  AND coalesce(category, 'unknown') NOT IN ('parameter', 'gradient', 'optimizer_state', 'input')
  AND id NOT IN (SELECT tensor_id FROM _et_explained_tensors) AND method NOT IN (SELECT method FROM _et_training_methods)
  AND id NOT IN (SELECT id FROM _et_transposed_images)
  AND NOT (buffer = 'workspace' AND (method, size_bytes) IN (SELECT method, size_bytes FROM _et_score_sizes))
GROUP BY buffer_id;

-- A large tensor stands for all like it, as in a layer that repeats. In a workspace, a moment is a layer of a call.
-- `pattern_id` tells apart several findings of one rule, and is -1 where there is no pattern.
CREATE PERFETTO TABLE _et_claimed_tensors AS
SELECT
  c.rule, c.pattern_id, t.id, b.id AS buffer_id, NULL AS call_id, t.first_step AS first_moment, t.last_step AS last_moment,
  t.size_bytes
FROM _et_explained_tensors AS c
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
CROSS JOIN et_buffers AS b ON b.arena_id = t.arena_id
UNION ALL
SELECT 'layout_transposes', -1, id, buffer_id, call_id, first_layer, last_layer, size_bytes
FROM _et_workspace_allocations
WHERE id IN (SELECT id FROM _et_transposed_images)
UNION ALL
SELECT
  'large_tensor', -1, a.id, a.buffer_id, a.call_id, coalesce(a.first_layer, a.first_step),
  coalesce(a.last_layer, a.last_step), a.size_bytes
FROM et_allocations AS a
CROSS JOIN _et_large_tensors AS l ON l.buffer_id = a.buffer_id
WHERE a.size_bytes = l.size_bytes AND a.operator IS l.operator AND a.id NOT IN (SELECT tensor_id FROM _et_explained_tensors);

-- Few claims can matter at once, which bounds the work on them below.
CREATE PERFETTO TABLE _et_peak_claims AS
SELECT c.rule, c.pattern_id, p.buffer_id, sum(p.counted_bytes) AS size_bytes
FROM _et_claimed_tensors AS c
CROSS JOIN _et_at_peak AS p ON p.id = c.id
GROUP BY c.rule, c.pattern_id, p.buffer_id
HAVING _et_bytes_matter(sum(p.counted_bytes), p.whole_bytes);

-- `size_bytes` is what a claim holds at the peak. `saving` is less where another moment would become the peak.
-- A claim whose saving does not matter is left out.
CREATE PERFETTO TABLE _et_claims AS
WITH moments AS (
  SELECT p.rule, p.pattern_id, p.buffer_id, l.call_id, coalesce(l.layer, l.step) AS moment, l.live_bytes, 0 AS change
  FROM _et_peak_claims AS p
  CROSS JOIN et_buffer_live_bytes AS l ON l.buffer_id = p.buffer_id
  UNION ALL SELECT rule, pattern_id, buffer_id, call_id, first_moment, NULL, size_bytes FROM _et_claimed_tensors
  UNION ALL SELECT rule, pattern_id, buffer_id, call_id, last_moment + 1, NULL, -size_bytes FROM _et_claimed_tensors
), remaining AS (
  SELECT
    rule, pattern_id, buffer_id,
    live_bytes - sum(change) OVER (PARTITION BY rule, pattern_id, buffer_id, call_id ORDER BY moment) AS live_bytes
  FROM moments
), peaks AS MATERIALIZED (
  SELECT rule, pattern_id, buffer_id, max(0, max(live_bytes)) AS live_bytes FROM remaining GROUP BY rule, pattern_id, buffer_id
)
SELECT p.rule, p.pattern_id, w.method, p.buffer_id, p.size_bytes, w.peak_live_bytes - n.live_bytes AS saving
FROM _et_peak_claims AS p
CROSS JOIN peaks AS n ON n.rule = p.rule AND n.pattern_id = p.pattern_id AND n.buffer_id = p.buffer_id
CROSS JOIN _et_buffer_wholes AS w ON w.buffer_id = p.buffer_id
WHERE _et_bytes_matter(w.peak_live_bytes - n.live_bytes, w.whole_bytes);
