-- What is worth acting on.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.headroom;
INCLUDE PERFETTO MODULE executorch.peak;
INCLUDE PERFETTO MODULE executorch.profile;

-- Trimming every character but the slash leaves the folder.
CREATE PERFETTO FUNCTION _et_short_source(source STRING)
RETURNS STRING AS
SELECT substr($source, length(rtrim($source, replace($source, '/', ''))) + 1);

CREATE PERFETTO TABLE _et_fault_findings AS
SELECT
  arena_id, max(overlap_bytes) AS size_bytes,
  iif(severity = 'error', 'The plan is unsound: ', 'The plan may be unsound: ') || problem || ' at step ' || step AS finding,
  'Results can be silently wrong. See the overlaps report. Known causes are a cond followed by another '
    || 'cond or a map, and run_reinplace_pass' AS advice
FROM et_conflicts
GROUP BY arena_id, severity
UNION ALL
SELECT
  a.id, max(o.requested_bytes), 'An allocation failed' || coalesce(' at ' || o.source, ''),
  'See the out_of_memory report, then peak_tensors for what held the memory'
FROM et_out_of_memory AS o
CROSS JOIN et_arenas AS a ON a.mem_id = o.mem_id
GROUP BY a.id;

CREATE PERFETTO TABLE _et_arena_findings AS
WITH at_peak AS (
  SELECT t.*, p.counted_bytes, u.peak_live_bytes, u.peak_step, u.planned_bytes
  FROM et_peak_tensors AS p
  CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
  CROSS JOIN et_peak_usage AS u ON u.arena_id = p.arena_id
), branching AS (
  SELECT DISTINCT method FROM et_instructions WHERE kind = 'jump'
)
SELECT
  d.arena_id, d.dynamic_bytes AS size_bytes,
  'Upper bounds of dynamic shapes size ' || (100 * d.dynamic_bytes / u.peak_live_bytes) || '% of the peak: '
    || d.input_bounds AS finding,
  'Lower the max of each torch.export.Dim to the largest input that you will use' AS advice
FROM et_dynamic_bounds AS d
CROSS JOIN et_peak_usage AS u ON u.arena_id = d.arena_id
WHERE d.input_bounds IS NOT NULL AND d.dynamic_bytes > 0 AND 4 * d.dynamic_bytes >= u.peak_live_bytes
UNION ALL
SELECT
  a.id, a.planned_bytes - a.padding_bytes - b.lower_bound_bytes,
  'The plan is ' || (100 * (a.planned_bytes - a.padding_bytes - b.lower_bound_bytes) / b.lower_bound_bytes)
    || '% above its lower bound',
  'Export with MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner); the headroom report shows the gain'
FROM et_lower_bounds AS b
CROSS JOIN et_arenas AS a ON a.id = b.arena_id
WHERE b.lower_bound_bytes > 0 AND a.planned_bytes - a.padding_bytes > 1.03 * b.lower_bound_bytes
  AND a.method NOT IN branching
UNION ALL
SELECT
  arena_id, sum(counted_bytes), 'Persistent state is ' || (100 * sum(counted_bytes) / peak_live_bytes) || '% of the peak',
  'For a KV cache, shorten the context or store it in a narrower dtype; the provision report lists the buffers'
FROM at_peak
WHERE kind = 'state' AND NOT shared
GROUP BY arena_id
HAVING 4 * sum(counted_bytes) > peak_live_bytes
UNION ALL
SELECT
  arena_id, sum(counted_bytes),
  'New values of state, held until they are copied back, are ' || (100 * sum(counted_bytes) / peak_live_bytes)
    || '% of the peak',
  'Update the state in place, with a custom KV-cache operator or run_reinplace_pass, and then run check'
FROM at_peak
WHERE kind = 'intermediate' AND id IN (
  SELECT extract_arg(s.arg_set_id, 'et_operator.reads[0]')
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  CROSS JOIN et_tensors AS target ON target.id = extract_arg(s.arg_set_id, 'et_operator.writes[0]')
  WHERE i.operator = 'aten::copy_' AND target.kind = 'state'
)
GROUP BY arena_id
HAVING 10 * sum(counted_bytes) > peak_live_bytes
UNION ALL
SELECT
  arena_id, sum(counted_bytes), 'Inputs are ' || (100 * sum(counted_bytes) / peak_live_bytes) || '% of the peak',
  'If they already sit in a buffer of yours, MemoryPlanningPass(alloc_graph_input=False) drops the copy'
FROM at_peak
WHERE kind = 'input' AND NOT dynamic
GROUP BY arena_id
HAVING 4 * sum(counted_bytes) > peak_live_bytes
UNION ALL
SELECT
  arena_id, max(counted_bytes),
  name || coalesce(' ' || dtype || shape, '') || coalesce(' from ' || _et_short_source(source), '') || ' is '
    || (100 * counted_bytes / peak_live_bytes) || '% of the peak',
  CASE
    WHEN kind = 'scratch' THEN 'It is a kernel''s scratch; another variant of that kernel may need less'
    WHEN planned_bytes IS NOT NULL AND operator GLOB '*_copy.*' AND (
      SELECT extract_arg(s.arg_set_id, 'et_operator.reads[0]')
      FROM et_instructions AS i CROSS JOIN slice AS s ON s.id = i.slice_id WHERE i.id = at_peak.producer_id
    ) IS NULL THEN 'It is a copy of a constant, made on every run; fold it with constant_prop_pass, or delegate that layer'
    WHEN peak_step - first_step > 20 AND planned_bytes IS NOT NULL
      THEN 'It was made ' || (peak_step - first_step) || ' steps earlier; make it later, or recompute it'
    WHEN dtype GLOB 'float*' THEN 'Quantize that layer, or run it on a smaller input or in pieces'
    ELSE 'Run that layer on a smaller input or in pieces'
  END
FROM at_peak
WHERE kind IN ('intermediate', 'scratch', 'allocation') AND NOT dynamic AND 5 * counted_bytes > peak_live_bytes
GROUP BY arena_id
UNION ALL
SELECT
  c.arena_id, sum(c.counted_bytes), 'Activations are ' || (100 * sum(c.counted_bytes) / u.peak_live_bytes) || '% of the peak',
  'Try a smaller batch or torch.utils.checkpoint; for inference, torch.no_grad()'
FROM et_peak_tensors AS c
CROSS JOIN et_peak_usage AS u ON u.arena_id = c.arena_id
WHERE c.category = 'activation'
GROUP BY c.arena_id
HAVING 2 * sum(c.counted_bytes) > u.peak_live_bytes
UNION ALL
-- The first step is left out, since it makes gradients and optimizer state.
SELECT arena_id, sum(growth_bytes), 'Memory grows in every step after the first',
  'Look for tensors that are kept from step to step; see the step_memory and held_tensors reports'
FROM (SELECT *, row_number() OVER (PARTITION BY arena_id ORDER BY last_step) AS position FROM et_step_memory)
WHERE position > 1
GROUP BY arena_id
HAVING min(growth_bytes) > 0 AND count() > 1;

-- The few things that matter for this model, each with its bytes and what to try.
CREATE PERFETTO TABLE et_findings(
  -- The method. NULL for the file as a whole.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- Whether something is wrong, and not merely large.
  is_fault BOOL,
  -- The bytes at stake.
  size_bytes LONG,
  -- What was found.
  finding STRING,
  -- What to try.
  advice STRING
) AS
SELECT a.method, a.mem_id, f.is_fault, f.size_bytes, f.finding, f.advice
FROM (SELECT *, 1 AS is_fault FROM _et_fault_findings UNION ALL SELECT *, 0 FROM _et_arena_findings) AS f
CROSS JOIN et_arenas AS a ON a.id = f.arena_id
UNION ALL
SELECT method, NULL, 0, max(temp_bytes), backend || ' needs scratch outside the arenas',
  'Size the runtime''s temp allocator for it'
FROM et_delegates
WHERE temp_bytes > 0
GROUP BY method
UNION ALL
SELECT NULL, NULL, 0, size_bytes,
  iif(part = 'padding', 'Padding is ', 'Stack traces are ') || (100 * size_bytes / total) || '% of the file',
  iif(part = 'padding', 'Lower segment_alignment in ExecutorchBackendConfig', 'Export the release with emit_stacktrace=False')
FROM et_file_parts, (SELECT sum(size_bytes) AS total FROM et_file_parts)
WHERE part IN ('debug_info', 'padding') AND size_bytes >= 1024 AND 20 * size_bytes > total;
