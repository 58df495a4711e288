-- Rules about what fills a buffer. `executorch.findings` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.findings_profiles;
INCLUDE PERFETTO MODULE executorch.headroom;

-- The plan is over 3% above its aligned peak, and tight_planner would not leave it as it is.
CREATE PERFETTO VIEW _et_finding_loose_plan AS
WITH plans AS (
  SELECT a.method, u.id AS buffer_id, b.aligned_peak_bytes, a.planned_bytes - a.padding_bytes - b.aligned_peak_bytes AS excess_bytes
  FROM et_aligned_peaks AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  CROSS JOIN et_buffers AS u ON u.arena_id = a.id
  WHERE b.kept_because IS NULL
)
SELECT
  method, buffer_id, 'ram' AS resource, excess_bytes AS size_bytes, NULL AS time, excess_bytes AS saving,
  'The arena is ' || (100 * excess_bytes / aligned_peak_bytes) || '% larger than its peak needs' AS finding,
  'Run et-perfetto optimize on the file, or export with MemoryPlanningPass(et_perfetto.tight_planner)'
    AS advice
FROM plans
WHERE aligned_peak_bytes > 0 AND excess_bytes > 0.03 * aligned_peak_bytes;

-- Upper bounds size a quarter of an arena's peak or more. A workspace grows only as far as the inputs that it is given.
CREATE PERFETTO VIEW _et_finding_dynamic_bounds AS
SELECT
  u.method, u.id AS buffer_id, 'ram' AS resource, d.dynamic_bytes AS size_bytes, NULL AS time, NULL AS saving,
  'The arena is sized for the upper bounds of dynamic shapes: ' || d.input_bounds AS finding,
  'Lower the max of each torch.export.Dim to the largest input that you will use' AS advice
FROM et_dynamic_bounds AS d
CROSS JOIN et_buffers AS u ON u.id = d.buffer_id
WHERE u.buffer = 'arena' AND d.input_bounds IS NOT NULL AND 4 * d.dynamic_bytes >= u.peak_live_bytes;

-- Kernels quantize a float input, or dequantize into a float output. A delegate that does so itself is not meant.
CREATE PERFETTO VIEW _et_finding_float_io AS
SELECT
  method, buffer_id, 'ram' AS resource, size_bytes, NULL AS time, saving,
  'A quantized model takes or returns float tensors' AS finding,
  'Make them int8 with the QuantizeInputs and QuantizeOutputs passes, have the application supply and read int8, and run et-perfetto optimize'
    AS advice
FROM _et_claims
WHERE rule = 'float_io';

CREATE PERFETTO TABLE _et_state_at_peak AS
SELECT
  method, buffer_id, sum(counted_bytes) AS size_bytes, whole_bytes,
  method IN (SELECT method FROM _et_training_methods) AS is_trained
FROM _et_at_peak
WHERE kind = 'state' AND NOT shared
GROUP BY buffer_id;

-- A method's own state is over a tenth of the RAM.
CREATE PERFETTO VIEW _et_finding_large_state AS
SELECT
  method, buffer_id, 'ram' AS resource, size_bytes, NULL AS time, NULL AS saving,
  'State is kept from run to run' AS finding,
  'If it is a KV cache, it shrinks in proportion to the context that you export; the state report lists the buffers'
    AS advice
FROM _et_state_at_peak
WHERE NOT is_trained AND 10 * size_bytes > whole_bytes;

-- The same in a method that trains.
CREATE PERFETTO VIEW _et_finding_trainable_weights AS
SELECT
  method, buffer_id, 'ram' AS resource, size_bytes, NULL AS time, NULL AS saving,
  'Trainable weights live in the arena, and each has a gradient as large' AS finding,
  'Train fewer layers: register the weights of the others as buffers' AS advice
FROM _et_state_at_peak
WHERE is_trained AND 10 * size_bytes > whole_bytes;

-- `index_put` makes a new value of state, which waits for a `copy_`. run_reinplace_pass changes no other operator.
-- The default planner still keeps room for the copy after that pass.
CREATE PERFETTO VIEW _et_finding_state_copies AS
SELECT
  method, buffer_id, 'ram' AS resource, size_bytes, NULL AS time, saving,
  'State is updated in a copy, which is held until it is written back' AS finding,
  'Export with run_reinplace_pass=True and et_perfetto.tight_planner, and then run check' AS advice
FROM _et_claims
WHERE rule = 'state_copies';

-- One tensor that no other rule explains is over a fifth of the RAM.
CREATE PERFETTO VIEW _et_finding_large_tensor AS
SELECT
  c.method, c.buffer_id, 'ram' AS resource, t.size_bytes, NULL AS time, NULL AS saving,
  t.name || coalesce(' ' || t.dtype || t.shape, '') || _et_at_line(t.source) || ' is the largest tensor at the peak' AS finding,
  'Make and use it in pieces, or run on a smaller input' AS advice
FROM _et_claims AS c
CROSS JOIN _et_large_tensors AS t ON t.buffer_id = c.buffer_id
WHERE c.rule = 'large_tensor' AND c.buffer_id NOT IN (SELECT buffer_id FROM _et_finding_activations);
