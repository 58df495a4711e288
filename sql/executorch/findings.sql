-- What is worth acting on. See docs/findings.md.

-- Each rule is one view in a `findings_` module, and gives rows like these:
--   method   buffer_id  resource  size_bytes  time   saving  finding                     advice
--   forward  0          ram       4096        NULL   1024    Weights are transposed ...  Run constant_prop_pass ...
--   forward  NULL       time      4096        70000  70000   Weights are transposed ...  Run constant_prop_pass ...
-- Beside max(), a bare column comes from the row that has the maximum.

INCLUDE PERFETTO MODULE executorch.findings_arenas;
INCLUDE PERFETTO MODULE executorch.findings_delegates;
INCLUDE PERFETTO MODULE executorch.findings_faults;
INCLUDE PERFETTO MODULE executorch.findings_profiles;
INCLUDE PERFETTO MODULE executorch.findings_system;
INCLUDE PERFETTO MODULE executorch.findings_weights;
INCLUDE PERFETTO MODULE executorch.findings_work;

CREATE PERFETTO TABLE _et_rule_rows AS
SELECT 'unsound_plan' AS rule, * FROM _et_finding_unsound_plan
UNION ALL SELECT 'failed_run', * FROM _et_finding_failed_run
UNION ALL SELECT 'out_of_memory', * FROM _et_finding_out_of_memory
UNION ALL SELECT 'loose_plan', * FROM _et_finding_loose_plan
UNION ALL SELECT 'dynamic_bounds', * FROM _et_finding_dynamic_bounds
UNION ALL SELECT 'float_io', * FROM _et_finding_float_io
UNION ALL SELECT 'large_state', * FROM _et_finding_large_state
UNION ALL SELECT 'trainable_weights', * FROM _et_finding_trainable_weights
UNION ALL SELECT 'state_copies', * FROM _et_finding_state_copies
UNION ALL SELECT 'large_tensor', * FROM _et_finding_large_tensor
UNION ALL SELECT 'decomposed_attention', * FROM _et_finding_decomposed_attention
UNION ALL SELECT 'fallback_operator', * FROM _et_finding_fallback_operator
UNION ALL SELECT 'layout_transposes', * FROM _et_finding_layout_transposes
UNION ALL SELECT 'slow_for_size', * FROM _et_finding_slow_for_size
UNION ALL SELECT 'float_weights', * FROM _et_finding_float_weights
UNION ALL SELECT 'float_layers', * FROM _et_finding_float_layers
UNION ALL SELECT 'float_embedding', * FROM _et_finding_float_embedding
UNION ALL SELECT 'dequantized_weights', * FROM _et_finding_dequantized_weights
UNION ALL SELECT 'transposed_weights', * FROM _et_finding_transposed_weights
UNION ALL SELECT 'unused_constants', * FROM _et_finding_unused_constants
UNION ALL SELECT 'file_loader', * FROM _et_finding_file_loader
UNION ALL SELECT 'stack_traces', * FROM _et_finding_stack_traces
UNION ALL SELECT 'padding', * FROM _et_finding_padding
UNION ALL SELECT 'activations', * FROM _et_finding_activations
UNION ALL SELECT 'growth', * FROM _et_finding_growth;

-- The rules about time that runs lost, in the shape of `et_findings`.
CREATE PERFETTO TABLE _et_lost_time_findings AS
SELECT
  rule, method, NULL AS buffer_id, NULL AS buffer, NULL AS mem_id, 0 AS is_fault, 'time' AS resource,
  round(percent, 1) AS percent, NULL AS size_bytes, NULL AS saving, finding, advice
FROM (
  SELECT 'unsteady_runs' AS rule, * FROM _et_finding_unsteady_runs
  UNION ALL SELECT 'displaced', * FROM _et_finding_displaced
  UNION ALL SELECT 'slow_cores', * FROM _et_finding_slow_cores
  UNION ALL SELECT 'frequency_fell', * FROM _et_finding_frequency_fell
  UNION ALL SELECT 'too_many_threads', * FROM _et_finding_too_many_threads
)
WHERE percent >= 2;

-- Each row beside the whole that it is a share of. The loader's copies are part of the load peak.
CREATE PERFETTO TABLE _et_rule_shares AS
SELECT
  r.*, a.buffer, a.mem_id,
  r.rule IN ('unsound_plan', 'failed_run', 'out_of_memory') AS is_fault,
  coalesce(r.time, r.size_bytes) AS amount,
  CASE
    WHEN r.resource = 'time' THEN t.time
    WHEN r.resource = 'flash' THEN (SELECT sum(size_bytes + coalesce(external_bytes, 0)) FROM et_file_parts)
    WHEN r.rule = 'file_loader' THEN (SELECT size_bytes FROM et_totals WHERE part = 'ram_load_peak')
    ELSE coalesce(a.whole_bytes, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total'))
  END AS whole
FROM _et_rule_rows AS r
LEFT JOIN _et_method_times AS t ON t.method = r.method
LEFT JOIN _et_buffer_wholes AS a ON a.buffer_id = r.buffer_id
WHERE r.resource != 'time' OR r.method NOT IN (SELECT method FROM _et_stalled_medians);

-- The few things that matter for this model, each with its share and what to try.
CREATE PERFETTO TABLE et_findings(
  -- A name that stays when the wording changes, like `float_weights`.
  rule STRING,
  -- The method. NULL for the file as a whole.
  method STRING,
  -- The buffer that it concerns, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- `arena`, `workspace` or `device`.
  buffer STRING,
  -- That buffer's mem_id.
  mem_id LONG,
  -- Whether something is wrong, and not merely large.
  is_fault BOOL,
  -- `ram`, `flash` or `time`.
  resource STRING,
  -- Its share of all the RAM, of the flash, or of the time that its method's instructions take in a run, which
  -- for a language model is a decode. For `unsteady_runs` and a system trace's rules, the share of the runs' time that was lost.
  percent DOUBLE,
  -- The bytes at stake. For time, those that the work writes in a run. NULL for those rules.
  size_bytes LONG,
  -- About the most that the advice saves: bytes, or time per run in `et_trace.time_unit`. NULL if it promises none.
  saving LONG,
  -- What was found.
  finding STRING,
  -- What to try.
  advice STRING
) AS
WITH notable AS (
  SELECT *, et_percent(amount, whole) AS percent
  FROM _et_rule_shares
  -- A leak is small only because the profile is short.
  WHERE is_fault OR rule = 'growth'
    OR iif(resource = 'time', 20 * amount >= whole AND amount > 0, _et_bytes_matter(coalesce(saving, amount), whole))
), compared AS (
  -- What costs both RAM and time is listed under the larger share.
  SELECT *, first_value(resource) OVER (PARTITION BY rule, method, finding ORDER BY percent DESC, resource) AS main_resource
  FROM notable
)
SELECT
  c.rule, c.method, c.buffer_id, c.buffer, c.mem_id, c.is_fault, c.resource, c.percent, c.size_bytes, c.saving,
  c.finding || coalesce(' (in ' || m.phase || ')', '') AS finding, c.advice
FROM compared AS c
LEFT JOIN et_method_time AS m ON m.method = c.method AND m.is_main_phase AND c.resource = 'time'
WHERE c.resource = c.main_resource
UNION ALL
SELECT * FROM _et_lost_time_findings;
