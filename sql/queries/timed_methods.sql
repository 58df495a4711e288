-- Each method that ran, and whether its first run does other work than the rest, as a prefill does.

SELECT
  method,
  method IN (SELECT method FROM _et_all_tensors WHERE kind = 'state' OR (kind = 'input' AND dynamic))
    OR EXISTS (
      SELECT 1 FROM et_constant_methods AS c
      WHERE c.method IN ('get_max_context_len', 'get_max_seq_len', 'get_bos_id', 'get_eos_ids', 'use_kv_cache')
    ) AS first_run_differs,
  max(phase_basis IS NOT NULL) AS has_phases
FROM et_runs
GROUP BY method;
