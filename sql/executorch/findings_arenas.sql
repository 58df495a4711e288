-- Rules about what fills a buffer. `executorch.findings_rules` describes their rows.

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

-- Upper bounds size a quarter of a buffer's peak or more, apart from logits that need not be there at all.
CREATE PERFETTO VIEW _et_finding_dynamic_bounds AS
WITH sized AS (
  SELECT w.*, d.input_bounds, d.dynamic_bytes - iif(w.buffer_id IN (SELECT buffer_id FROM _et_claims WHERE rule = 'full_logits'), (
    SELECT sum(p.dynamic * p.counted_bytes)
    FROM _et_explained_tensors AS e
    CROSS JOIN _et_at_peak AS p ON p.id = e.tensor_id
    WHERE e.rule = 'full_logits' AND p.buffer_id = w.buffer_id
  ), 0) AS dynamic_bytes
  FROM et_dynamic_bounds AS d
  CROSS JOIN _et_buffer_wholes AS w ON w.buffer_id = d.buffer_id
)
SELECT
  method, buffer_id, 'ram' AS resource, dynamic_bytes AS size_bytes, NULL AS time, NULL AS saving,
  iif(buffer = 'arena', 'The arena is sized for', 'The delegate''s workspace grows to')
    || ' the upper bounds of dynamic shapes: ' || input_bounds AS finding,
  'Lower the max of each torch.export.Dim to the largest input that you will use'
    || iif(buffer = 'arena', '', ', or give a long input in pieces: a workspace grows only as far as the inputs that it gets')
    AS advice
FROM sized
WHERE input_bounds IS NOT NULL AND 4 * dynamic_bytes >= peak_live_bytes;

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
WHERE kind = 'state' AND NOT shared AND id NOT IN (SELECT tensor_id FROM _et_explained_tensors WHERE rule = 'float_cache')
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
  t.name || coalesce(' ' || t.dtype || t.shape, '') || _et_at_line(t.source)
    || iif(t.size_bytes < (SELECT max(p.size_bytes) FROM _et_at_peak AS p WHERE p.buffer_id = c.buffer_id), ' is live', ' is the largest tensor')
    || ' at the peak' AS finding,
  'Make and use it in pieces, or run on a smaller input'
    || iif(t.dtype = 'float32' AND t.operator GLOB '*convolution' AND t.buffer = 'workspace', '. In a model quantized to int8, it takes a quarter', '')
    AS advice
FROM _et_claims AS c
CROSS JOIN _et_large_tensors AS t ON t.buffer_id = c.buffer_id
WHERE c.rule = 'large_tensor' AND c.buffer_id NOT IN (SELECT buffer_id FROM _et_finding_activations);

-- In a delegate, the pool's tensors move to the workspace, so only the rewrite has a promise.
CREATE PERFETTO VIEW _et_finding_unused_indices AS
SELECT
  c.method, c.buffer_id, 'ram' AS resource, c.size_bytes, NULL AS time, iif(p.subject = 'tiles', c.saving, NULL) AS saving,
  'Nothing reads the int64 indices that max pooling writes' AS finding,
  iif(
    p.subject = 'tiles',
    'Delegate the pool, or write it as amax over a view that gives each window its own two dimensions, which is slower',
    'Delegate the pool: a backend''s own writes no indices'
  ) AS advice
FROM _et_claims AS c
CROSS JOIN _et_patterns AS p ON p.id = c.pattern_id
WHERE c.rule = 'unused_indices';

-- Outputs of over a fifth of the RAM that a resize makes. In a delegate, a transpose and a conversion may follow it.
CREATE PERFETTO TABLE _et_upsampled_outputs AS
WITH resizes AS MATERIALIZED (
  SELECT l.instruction_id, l.output_bytes * iif(l.output_dtype GLOB 'q*', 4, 1) AS float_bytes, l.output_bytes
  FROM et_layers AS l
  CROSS JOIN et_layers AS previous ON previous.instruction_id = l.instruction_id AND previous.layer = l.input_layer
  WHERE l.operator GLOB 'resize*' AND previous.output_bytes < l.output_bytes AND NOT EXISTS (
    SELECT 1 FROM et_layers AS later
    WHERE later.instruction_id = l.instruction_id AND later.input_layer = l.layer AND NOT later.inserted AND later.operator != 'convert'
  )
)
SELECT p.*
FROM _et_at_peak AS p
CROSS JOIN et_tensors AS t ON t.id = p.id
WHERE p.kind = 'output' AND _et_over_a_fifth(p.counted_bytes, p.whole_bytes) AND (
  p.operator GLOB 'aten::upsample_*'
  OR EXISTS (SELECT 1 FROM resizes AS r WHERE r.instruction_id = t.producer_id AND p.size_bytes IN (r.output_bytes, r.float_bytes))
);

CREATE PERFETTO VIEW _et_finding_upsampled_output AS
SELECT
  method, buffer_id, 'ram' AS resource, counted_bytes AS size_bytes, NULL AS time, NULL AS saving,
  'The output ' || dtype || shape || ' is ' || _et_size(size_bytes) || ', because the method resizes it' AS finding,
  'Return it from before the resize. Let the application reduce it, as with argmax, and resize only that' AS advice
FROM _et_upsampled_outputs;
