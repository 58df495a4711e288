-- What is worth acting on.

-- Each rule is one view, which `et_findings` lists. A rule about an arena gives rows like this one:
--   arena_id  size_bytes  finding                      advice
--   0         4096        Inputs are 40% of the peak   If they already sit in a buffer of yours, ...
-- Beside max(), a bare column comes from the row that has the maximum.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.headroom;
INCLUDE PERFETTO MODULE executorch.peak;
INCLUDE PERFETTO MODULE executorch.profile;
INCLUDE PERFETTO MODULE executorch.ram;

-- Trimming every character but the slash leaves the folder.
CREATE PERFETTO FUNCTION _et_short_source(source STRING)
RETURNS STRING AS
SELECT substr($source, length(rtrim($source, replace($source, '/', ''))) + 1);

-- Like `40% of the peak`, rounded down. Beside delegates, an arena's peak can be a small part of the RAM.
CREATE PERFETTO FUNCTION _et_share_of_peak(size_bytes LONG, peak_bytes LONG)
RETURNS STRING AS
SELECT (100 * $size_bytes / $peak_bytes) || iif(EXISTS (SELECT 1 FROM et_delegates), '% of the arena''s peak', '% of the peak');

CREATE PERFETTO TABLE _et_at_peak AS
SELECT
  t.id, t.arena_id, t.name, t.kind, t.shape, t.dtype, t.first_step, t.source, t.operator, t.producer_id, t.dynamic,
  t.shared, p.category, p.counted_bytes, u.peak_live_bytes, u.peak_step, u.planned_bytes
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
CROSS JOIN et_peak_usage AS u ON u.arena_id = p.arena_id;

-- An arena's largest error, and its largest warning.
CREATE PERFETTO VIEW _et_finding_conflict AS
SELECT
  arena_id,
  max(overlap_bytes) AS size_bytes,
  iif(severity = 'error', 'The plan is unsound: ', 'The plan may be unsound: ') || problem || ' at step ' || step
    AS finding,
  effect || '. ' || remedy AS advice
FROM et_conflicts
GROUP BY arena_id, severity;

-- A device's largest failed allocation.
CREATE PERFETTO VIEW _et_finding_out_of_memory AS
SELECT
  a.id AS arena_id,
  max(o.requested_bytes) AS size_bytes,
  'An allocation failed' || coalesce(' at ' || o.source, '') AS finding,
  'See the out_of_memory report, then peak_tensors for what held the memory' AS advice
FROM et_out_of_memory AS o
CROSS JOIN et_arenas AS a ON a.mem_id = o.mem_id
GROUP BY a.id;

-- Upper bounds size a quarter of the peak or more.
CREATE PERFETTO VIEW _et_finding_dynamic_bounds AS
SELECT
  d.arena_id,
  d.dynamic_bytes AS size_bytes,
  'Upper bounds of dynamic shapes size ' || _et_share_of_peak(d.dynamic_bytes, u.peak_live_bytes) || ': '
    || d.input_bounds AS finding,
  'Lower the max of each torch.export.Dim to the largest input that you will use' AS advice
FROM et_dynamic_bounds AS d
CROSS JOIN et_peak_usage AS u ON u.arena_id = d.arena_id
WHERE d.input_bounds IS NOT NULL AND d.dynamic_bytes > 0 AND 4 * d.dynamic_bytes >= u.peak_live_bytes;

-- The plan is over 3% above its lower bound, and tight_planner would not leave it as it is.
CREATE PERFETTO VIEW _et_finding_loose_plan AS
WITH plans AS (
  SELECT b.arena_id, b.lower_bound_bytes, a.planned_bytes - a.padding_bytes AS unpadded_bytes
  FROM et_lower_bounds AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  WHERE a.id NOT IN (SELECT arena_id FROM _et_kept_plans)
)
SELECT
  arena_id,
  unpadded_bytes - lower_bound_bytes AS size_bytes,
  'The plan is ' || (100 * (unpadded_bytes - lower_bound_bytes) / lower_bound_bytes) || '% above its lower bound'
    AS finding,
  'Export with MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner); the headroom report shows the gain'
    AS advice
FROM plans
WHERE lower_bound_bytes > 0 AND unpadded_bytes > 1.03 * lower_bound_bytes;

-- A method's own state is over a quarter of the peak.
CREATE PERFETTO VIEW _et_finding_large_state AS
SELECT
  arena_id,
  sum(counted_bytes) AS size_bytes,
  'Persistent state is ' || _et_share_of_peak(sum(counted_bytes), peak_live_bytes) AS finding,
  'For a KV cache, shorten the context or store it in a narrower dtype; the provision report lists the buffers' AS advice
FROM _et_at_peak
WHERE kind = 'state' AND NOT shared
GROUP BY arena_id
HAVING 4 * sum(counted_bytes) > peak_live_bytes;

-- Tensors that wait for a `copy_` into state are over a tenth of the peak.
CREATE PERFETTO VIEW _et_finding_state_copies AS
WITH copied_to_state AS (
  SELECT extract_arg(s.arg_set_id, 'et_operator.reads[0]') AS tensor_id
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  CROSS JOIN et_tensors AS target ON target.id = extract_arg(s.arg_set_id, 'et_operator.writes[0]')
  WHERE i.operator = 'aten::copy_' AND target.kind = 'state'
)
SELECT
  arena_id,
  sum(counted_bytes) AS size_bytes,
  'New values of state, held until they are copied back, are ' || _et_share_of_peak(sum(counted_bytes), peak_live_bytes)
    AS finding,
  'Update the state in place, with a custom KV-cache operator or run_reinplace_pass, and then run check' AS advice
FROM _et_at_peak
WHERE kind = 'intermediate' AND id IN (SELECT tensor_id FROM copied_to_state)
GROUP BY arena_id
HAVING 10 * sum(counted_bytes) > peak_live_bytes;

-- Inputs of a fixed shape are over a quarter of the peak.
CREATE PERFETTO VIEW _et_finding_large_inputs AS
SELECT
  arena_id,
  sum(counted_bytes) AS size_bytes,
  'Inputs are ' || _et_share_of_peak(sum(counted_bytes), peak_live_bytes) AS finding,
  'If they already sit in a buffer of yours, MemoryPlanningPass(alloc_graph_input=False) drops the copy' AS advice
FROM _et_at_peak
WHERE kind = 'input' AND NOT dynamic
GROUP BY arena_id
HAVING 4 * sum(counted_bytes) > peak_live_bytes;

-- One tensor of a fixed shape is over a fifth of the peak. An instruction's reads leave out constants.
CREATE PERFETTO VIEW _et_finding_large_tensor AS
SELECT
  arena_id,
  max(counted_bytes) AS size_bytes,
  name || coalesce(' ' || dtype || shape, '') || coalesce(' from ' || _et_short_source(source), '') || ' is '
    || _et_share_of_peak(counted_bytes, peak_live_bytes) AS finding,
  CASE
    WHEN kind = 'scratch' THEN 'It is a kernel''s scratch; another variant of that kernel may need less'
    WHEN planned_bytes IS NOT NULL AND operator GLOB '*_copy.*' AND (
      SELECT extract_arg(s.arg_set_id, 'et_operator.reads[0]')
      FROM et_instructions AS i
      CROSS JOIN slice AS s ON s.id = i.slice_id
      WHERE i.id = t.producer_id
    ) IS NULL THEN 'It is a copy of a constant, made on every run; fold it with constant_prop_pass, or delegate that layer'
    WHEN peak_step - first_step > 20 AND planned_bytes IS NOT NULL
      THEN 'It was made ' || (peak_step - first_step) || ' steps earlier; make it later, or recompute it'
    WHEN dtype GLOB 'float*' THEN 'Quantize that layer, or run it on a smaller input or in pieces'
    ELSE 'Run that layer on a smaller input or in pieces'
  END AS advice
FROM _et_at_peak AS t
WHERE kind IN ('intermediate', 'scratch', 'allocation') AND NOT dynamic AND 5 * counted_bytes > peak_live_bytes
GROUP BY arena_id;

-- In a profile, activations are over half of the peak.
CREATE PERFETTO VIEW _et_finding_activations AS
SELECT
  arena_id,
  sum(counted_bytes) AS size_bytes,
  'Activations are ' || _et_share_of_peak(sum(counted_bytes), peak_live_bytes) AS finding,
  'Try a smaller batch or torch.utils.checkpoint; for inference, torch.no_grad()' AS advice
FROM _et_at_peak
WHERE category = 'activation'
GROUP BY arena_id
HAVING 2 * sum(counted_bytes) > peak_live_bytes;

-- Two or more training steps, and each holds more than the last. The first is left out, since it makes
-- gradients and optimizer state.
CREATE PERFETTO VIEW _et_finding_growth AS
WITH numbered AS (
  SELECT arena_id, growth_bytes, row_number() OVER (PARTITION BY arena_id ORDER BY last_step) AS position
  FROM et_step_memory
)
SELECT
  arena_id,
  sum(growth_bytes) AS size_bytes,
  'Memory grows in every step after the first' AS finding,
  'Look for tensors that are kept from step to step; see the step_memory and held_tensors reports' AS advice
FROM numbered
WHERE position > 1
GROUP BY arena_id
HAVING min(growth_bytes) > 0 AND count() > 1;

-- About a method: its largest call on the temp allocator.
CREATE PERFETTO VIEW _et_finding_temp_scratch AS
SELECT
  method,
  max(temp_bytes) AS size_bytes,
  backend || ' needs scratch outside the arenas' AS finding,
  'Size the runtime''s temp allocator for it' AS advice
FROM et_delegates
WHERE temp_bytes > 0 AND backend IN (SELECT name FROM et_ram WHERE part = 'temp_allocator')
GROUP BY method;

-- About the file: padding or stack traces are at least 1 KiB, and over a twentieth of it.
CREATE PERFETTO VIEW _et_finding_file_overhead AS
WITH file AS (
  SELECT sum(size_bytes) AS total_bytes FROM et_file_parts
)
SELECT
  size_bytes,
  iif(part = 'padding', 'Padding is ', 'Stack traces are ') || (100 * size_bytes / total_bytes) || '% of the file'
    AS finding,
  iif(part = 'padding', 'Lower segment_alignment in ExecutorchBackendConfig', 'Export the release with emit_stacktrace=False')
    AS advice
FROM et_file_parts, file
WHERE part IN ('debug_info', 'padding') AND size_bytes >= 1024 AND 20 * size_bytes > total_bytes;

CREATE PERFETTO TABLE _et_arena_findings AS
SELECT *, 1 AS is_fault FROM _et_finding_conflict
UNION ALL SELECT *, 1 FROM _et_finding_out_of_memory
UNION ALL SELECT *, 0 FROM _et_finding_dynamic_bounds
UNION ALL SELECT *, 0 FROM _et_finding_loose_plan
UNION ALL SELECT *, 0 FROM _et_finding_large_state
UNION ALL SELECT *, 0 FROM _et_finding_state_copies
UNION ALL SELECT *, 0 FROM _et_finding_large_inputs
UNION ALL SELECT *, 0 FROM _et_finding_large_tensor
UNION ALL SELECT *, 0 FROM _et_finding_activations
UNION ALL SELECT *, 0 FROM _et_finding_growth;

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
FROM _et_arena_findings AS f
CROSS JOIN et_arenas AS a ON a.id = f.arena_id
UNION ALL SELECT method, NULL, 0, size_bytes, finding, advice FROM _et_finding_temp_scratch
UNION ALL SELECT NULL, NULL, 0, size_bytes, finding, advice FROM _et_finding_file_overhead;
