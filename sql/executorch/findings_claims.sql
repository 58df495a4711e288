-- Which rule each tensor belongs to, and how far an arena's peak would fall without a rule's tensors.

INCLUDE PERFETTO MODULE executorch.findings_patterns;
INCLUDE PERFETTO MODULE executorch.findings_shares;

-- A tensor goes to the first rule that wants it, so no two give different advice on it. `subject` tells apart
-- several findings of one rule.
CREATE PERFETTO TABLE _et_explained_tensors AS
WITH wanted AS (
  SELECT 1 AS priority, 'decomposed_attention' AS rule, '' AS subject, id AS tensor_id
  FROM et_tensors
  WHERE kind = 'intermediate' AND size_bytes IN (SELECT size_bytes FROM _et_score_sizes)
    AND (method, _et_last_two_dimensions(shape), size_bytes) IN (SELECT method, dimensions, size_bytes FROM _et_score_sizes)
  UNION ALL
  SELECT 2, w.rule, '', k.write_id
  FROM _et_weight_kernels AS w
  CROSS JOIN _et_kernel_ends AS k ON k.id = w.instruction_id
  UNION ALL
  SELECT 3, 'float_io', '', t.id
  FROM _et_kernel_ends AS k
  CROSS JOIN et_tensors AS t ON t.id = k.read_id
  WHERE k.operator GLOB '*::quantize_per_tensor.out' AND t.kind = 'input' AND t.last_step = k.step
  UNION ALL
  SELECT 3, 'float_io', '', id FROM et_tensors WHERE kind = 'output' AND operator GLOB '*::dequantize_per_tensor.out'
  UNION ALL
  SELECT 4, 'state_copies', '', fresh.id
  FROM _et_kernel_ends AS k
  CROSS JOIN et_tensors AS fresh ON fresh.id = k.read_id
  CROSS JOIN et_tensors AS target ON target.id = k.write_id
  WHERE k.operator = 'aten::copy_' AND target.kind = 'state' AND fresh.kind = 'intermediate'
    AND fresh.operator = 'aten::index_put.out'
  UNION ALL
  SELECT 5, 'fallback_operator', blamed, write_id FROM _et_fallback_kernels WHERE break_id IS NOT NULL
  UNION ALL
  SELECT 6, 'fallback_operator', k.blamed, t.id
  FROM _et_fallback_kernels AS k
  CROSS JOIN et_tensors AS t ON t.id = k.read_id
  WHERE k.break_id IS NOT NULL AND t.kind = 'intermediate' AND t.last_step = k.step
)
SELECT tensor_id, rule, subject, min(priority) AS priority FROM wanted WHERE tensor_id IS NOT NULL GROUP BY tensor_id;

-- The largest tensor of a peak that is left, if it has a fixed shape and is over a fifth of the whole.
-- A dequantized tensor is there for the sake of another operator.
CREATE PERFETTO TABLE _et_large_tensors AS
SELECT arena_id, max(size_bytes) AS size_bytes, name, operator, dtype, shape, source
FROM _et_at_peak
WHERE kind IN ('intermediate', 'allocation') AND NOT dynamic AND 5 * counted_bytes > whole_bytes
  AND coalesce(operator, '') NOT GLOB '*::dequantize_per_*'
  AND coalesce(category, 'unknown') NOT IN ('parameter', 'gradient', 'optimizer_state', 'input')
  AND id NOT IN (SELECT tensor_id FROM _et_explained_tensors) AND method NOT IN (SELECT method FROM _et_training_methods)
GROUP BY arena_id;

-- A large tensor stands for all like it, as in a layer that repeats.
CREATE PERFETTO TABLE _et_claimed_tensors AS
WITH claimed AS (
  SELECT tensor_id, rule, subject FROM _et_explained_tensors
  UNION ALL
  SELECT t.id, 'large_tensor', ''
  FROM _et_large_tensors AS l
  CROSS JOIN et_tensors AS t ON t.arena_id = l.arena_id
  WHERE t.size_bytes = l.size_bytes AND t.operator IS l.operator AND t.id NOT IN (SELECT tensor_id FROM _et_explained_tensors)
)
SELECT c.rule, c.subject, t.id, t.arena_id, t.first_step, t.last_step, t.size_bytes
FROM claimed AS c
CROSS JOIN et_tensors AS t ON t.id = c.tensor_id;

-- Few claims can matter at once, which bounds the work on them below.
CREATE PERFETTO TABLE _et_peak_claims AS
SELECT c.rule, c.subject, p.arena_id, sum(p.counted_bytes) AS size_bytes
FROM _et_claimed_tensors AS c
CROSS JOIN _et_at_peak AS p ON p.id = c.id
GROUP BY c.rule, c.subject, p.arena_id
HAVING _et_bytes_matter(sum(p.counted_bytes), p.whole_bytes);

-- `size_bytes` is what a claim holds at the peak. `saving` is less where another step would become the peak.
-- A claim whose saving does not matter is left out.
CREATE PERFETTO TABLE _et_claims AS
WITH moments AS (
  SELECT p.rule, p.subject, p.arena_id, l.step, l.live_bytes, 0 AS change
  FROM _et_peak_claims AS p
  CROSS JOIN et_live_bytes AS l ON l.arena_id = p.arena_id
  UNION ALL SELECT rule, subject, arena_id, first_step, NULL, size_bytes FROM _et_claimed_tensors
  UNION ALL SELECT rule, subject, arena_id, last_step + 1, NULL, -size_bytes FROM _et_claimed_tensors
), remaining AS (
  SELECT rule, subject, arena_id, live_bytes - sum(change) OVER (PARTITION BY rule, subject, arena_id ORDER BY step) AS live_bytes
  FROM moments
), peaks AS MATERIALIZED (
  SELECT rule, subject, arena_id, max(0, max(live_bytes)) AS live_bytes FROM remaining GROUP BY rule, subject, arena_id
)
SELECT p.rule, p.subject, p.arena_id, w.method, w.mem_id, p.size_bytes, w.peak_live_bytes - n.live_bytes AS saving
FROM _et_peak_claims AS p
CROSS JOIN peaks AS n ON n.rule = p.rule AND n.subject = p.subject AND n.arena_id = p.arena_id
CROSS JOIN _et_arena_wholes AS w ON w.arena_id = p.arena_id
WHERE _et_bytes_matter(w.peak_live_bytes - n.live_bytes, w.whole_bytes);
