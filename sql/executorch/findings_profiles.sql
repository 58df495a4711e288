-- Rules about PyTorch profiles. `executorch.findings` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_shares;
INCLUDE PERFETTO MODULE executorch.profile;

-- Activations are over half of the peak.
CREATE PERFETTO VIEW _et_finding_activations AS
SELECT
  method, mem_id, 'ram' AS resource, sum(counted_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  'Activations fill most of the peak' AS finding,
  'Use a smaller batch or torch.utils.checkpoint; for inference, torch.no_grad()' AS advice
FROM _et_at_peak
WHERE category = 'activation'
GROUP BY arena_id
HAVING 2 * sum(counted_bytes) > whole_bytes;

-- Two or more training steps, and each holds more than the last. The first is left out, since it makes
-- gradients and optimizer state.
CREATE PERFETTO VIEW _et_finding_growth AS
WITH numbered AS (
  SELECT arena_id, growth_bytes, row_number() OVER (PARTITION BY arena_id ORDER BY last_step) AS position
  FROM et_step_memory
)
SELECT
  a.method, a.mem_id, 'ram' AS resource, sum(n.growth_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  'Memory grows in every step after the first' AS finding,
  'Stop keeping tensors from step to step; the held_tensors report lists them' AS advice
FROM numbered AS n
CROSS JOIN et_arenas AS a ON a.id = n.arena_id
WHERE n.position > 1
GROUP BY a.id
HAVING min(n.growth_bytes) > 0 AND count() > 1;
