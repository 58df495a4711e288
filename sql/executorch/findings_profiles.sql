-- Rules about PyTorch profiles. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_shares;
INCLUDE PERFETTO MODULE executorch.profile;

-- A device's largest failed allocation. The cache is the cause if it holds what was lacking, and a tenth of all
-- that is reserved. With less than that, the device is all but full of live tensors.
CREATE PERFETTO VIEW _et_finding_out_of_memory AS
WITH largest AS (
  SELECT arena_id, max(requested_bytes) AS requested_bytes, device_free_bytes, source, live_bytes, reserved_bytes
  FROM et_out_of_memory
  GROUP BY arena_id
), judged AS (
  SELECT *, reserved_bytes - live_bytes >= max(
    reserved_bytes / 10, requested_bytes - iif(device_free_bytes < requested_bytes, device_free_bytes, 0)
  ) AS is_cache
  FROM largest
)
SELECT
  a.method, a.id AS buffer_id, 'ram' AS resource, j.requested_bytes AS size_bytes, NULL AS time, NULL AS saving,
  'An allocation failed' || coalesce(' at ' || j.source, '')
    || coalesce(', with ' || CAST(round(et_percent(j.live_bytes, j.reserved_bytes)) AS INTEGER) || '% of the reserved memory live', '')
    || iif(j.is_cache, ': the allocator''s cache is the cause, since its free blocks are fragmented', '') AS finding,
  iif(
    j.is_cache,
    'Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or keep the sizes of inputs the same from step to step',
    'See the out_of_memory report, then peak_tensors for what held the memory'
  ) AS advice
FROM judged AS j
CROSS JOIN et_buffers AS a ON a.arena_id = j.arena_id;

-- Activations are over half of the peak.
CREATE PERFETTO VIEW _et_finding_activations AS
SELECT
  method, buffer_id, 'ram' AS resource, sum(counted_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  'Activations fill most of the peak' AS finding,
  'Use a smaller batch or torch.utils.checkpoint; for inference, torch.no_grad()' AS advice
FROM _et_at_peak
WHERE category = 'activation'
GROUP BY buffer_id
HAVING 2 * sum(counted_bytes) > whole_bytes;

-- Two or more training steps, and each holds more than the last. The first is left out, since it makes
-- gradients and optimizer state.
CREATE PERFETTO VIEW _et_finding_growth AS
WITH numbered AS (
  SELECT arena_id, growth_bytes, row_number() OVER (PARTITION BY arena_id ORDER BY last_step) AS position
  FROM et_step_memory
)
SELECT
  a.method, a.id AS buffer_id, 'ram' AS resource, sum(n.growth_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  'Memory grows in every step after the first' AS finding,
  'Stop keeping tensors from step to step; the held_tensors report lists them' AS advice
FROM numbered AS n
CROSS JOIN et_buffers AS a ON a.arena_id = n.arena_id
WHERE n.position > 1
GROUP BY a.id
HAVING min(n.growth_bytes) > 0 AND count() > 1;
