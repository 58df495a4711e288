-- Every rule's rows, and those of them that are worth listing.

-- Each rule is one view in a `findings_` module, and gives rows like these:
--   method   buffer_id  resource  size_bytes  time   saving  finding                     advice
--   forward  0          ram       4096        NULL   1024    Weights are transposed ...  Run constant_prop_pass ...
--   forward  NULL       time      4096        70000  70000   Weights are transposed ...  Run constant_prop_pass ...
-- Beside max(), a bare column comes from the row that has the maximum.

INCLUDE PERFETTO MODULE executorch.findings_arenas;
INCLUDE PERFETTO MODULE executorch.findings_delegates;
INCLUDE PERFETTO MODULE executorch.findings_faults;
INCLUDE PERFETTO MODULE executorch.findings_language;
INCLUDE PERFETTO MODULE executorch.findings_outlook;
INCLUDE PERFETTO MODULE executorch.findings_profiles;
INCLUDE PERFETTO MODULE executorch.findings_weights;
INCLUDE PERFETTO MODULE executorch.findings_work;

CREATE PERFETTO TABLE _et_rule_rows AS
SELECT 'unsound_plan' AS rule, * FROM _et_finding_unsound_plan
UNION ALL SELECT 'failed_run', * FROM _et_finding_failed_run
UNION ALL SELECT 'out_of_memory', * FROM _et_finding_out_of_memory
UNION ALL SELECT 'no_delegate', * FROM _et_finding_no_delegate
UNION ALL SELECT 'loose_plan', * FROM _et_finding_loose_plan
UNION ALL SELECT 'loading_peak', * FROM _et_finding_loading_peak
UNION ALL SELECT 'unsplit', * FROM _et_finding_unsplit
UNION ALL SELECT 'dynamic_bounds', * FROM _et_finding_dynamic_bounds
UNION ALL SELECT 'float_io', * FROM _et_finding_float_io
UNION ALL SELECT 'large_state', * FROM _et_finding_large_state
UNION ALL SELECT 'trainable_weights', * FROM _et_finding_trainable_weights
UNION ALL SELECT 'state_copies', * FROM _et_finding_state_copies
UNION ALL SELECT 'large_tensor', * FROM _et_finding_large_tensor
UNION ALL SELECT 'unused_indices', * FROM _et_finding_unused_indices
UNION ALL SELECT 'upsampled_output', * FROM _et_finding_upsampled_output
UNION ALL SELECT 'full_logits', * FROM _et_finding_full_logits
UNION ALL SELECT 'float_cache', * FROM _et_finding_float_cache
UNION ALL SELECT 'decomposed_attention', * FROM _et_finding_decomposed_attention
UNION ALL SELECT 'fallback_operator', * FROM _et_finding_fallback_operator
UNION ALL SELECT 'layout_transposes', * FROM _et_finding_layout_transposes
UNION ALL SELECT 'slow_for_size', * FROM _et_finding_slow_for_size
UNION ALL SELECT 'large_tables', * FROM _et_finding_large_tables
UNION ALL SELECT 'unrolled_loop', * FROM _et_finding_unrolled_loop
UNION ALL SELECT 'repeated_packing', * FROM _et_finding_repeated_packing
UNION ALL SELECT 'float_weights', * FROM _et_finding_float_weights
UNION ALL SELECT 'float_layers', * FROM _et_finding_float_layers
UNION ALL SELECT 'float_embedding', * FROM _et_finding_float_embedding
UNION ALL SELECT 'int8_embedding', * FROM _et_finding_int8_embedding
UNION ALL SELECT 'tied_table', * FROM _et_finding_tied_table
UNION ALL SELECT 'dequantized_weights', * FROM _et_finding_dequantized_weights
UNION ALL SELECT 'transposed_weights', * FROM _et_finding_transposed_weights
UNION ALL SELECT 'unused_constants', * FROM _et_finding_unused_constants
UNION ALL SELECT 'file_loader', * FROM _et_finding_file_loader
UNION ALL SELECT 'stack_traces', * FROM _et_finding_stack_traces
UNION ALL SELECT 'padding', * FROM _et_finding_padding
UNION ALL SELECT 'activations', * FROM _et_finding_activations
UNION ALL SELECT 'growth', * FROM _et_finding_growth;

-- Each row beside the whole that it is a share of. The loader's copies, and what optimize gives, are shares of the peak.
CREATE PERFETTO TABLE _et_rule_shares AS
SELECT
  r.*, a.buffer, a.mem_id,
  r.rule IN ('unsound_plan', 'failed_run', 'out_of_memory') AS is_fault,
  iif(r.resource = 'time', r.time, r.size_bytes) AS amount,
  CASE
    WHEN a.buffer IS NOT NULL THEN iif(a.buffer = 'workspace', 'delegate_workspace', a.buffer)
    WHEN r.rule IN ('float_weights', 'float_layers', 'repeated_packing') THEN 'packed_weights'
    WHEN r.rule = 'large_tables' THEN 'delegate_tables'
    WHEN r.rule = 'unrolled_loop' THEN 'delegate_overhead'
  END AS ram_part,
  r.rule IN ('float_embedding', 'int8_embedding', 'unused_constants') AS is_about_stored_weights,
  CASE
    WHEN r.resource = 'time' THEN t.time
    WHEN r.resource = 'flash' THEN (SELECT sum(size_bytes + coalesce(external_bytes, 0)) FROM et_file_parts)
    WHEN r.rule IN ('file_loader', 'loading_peak', 'unsplit') THEN (SELECT size_bytes FROM et_totals WHERE part = 'ram_load_peak')
    ELSE coalesce(a.whole_bytes, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total'))
  END AS whole
FROM _et_rule_rows AS r
LEFT JOIN _et_method_times AS t ON t.method = r.method
LEFT JOIN _et_buffer_wholes AS a ON a.buffer_id = r.buffer_id
WHERE r.resource != 'time' OR r.rule = 'no_delegate' OR r.method NOT IN (SELECT method FROM _et_stalled_medians);

CREATE PERFETTO TABLE _et_notable_rows AS
SELECT *, et_percent(amount, whole) AS percent
FROM _et_rule_shares
-- A leak is small only because the profile is short. A rule that gives no time has judged by the arithmetic.
WHERE is_fault OR rule = 'growth' OR iif(
  resource = 'time', time IS NULL OR (20 * time >= whole AND time > 0), _et_bytes_matter(coalesce(saving, amount), whole)
);
