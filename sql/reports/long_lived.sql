-- Large tensors that stay live for long, by size times steps.
--
-- State is left out, since it is always live. at_peak is 1 for those that add to the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, t.name, t.size_bytes, t.last_step - t.first_step + 1 AS steps, t.first_step, t.last_step,
  p.tensor_id IS NOT NULL AS at_peak, t.shape, t.module, t.source
FROM et_tensors AS t
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
WHERE t.kind != 'state' AND t.last_step - t.first_step > 1
ORDER BY 1.0 * t.size_bytes * steps DESC, t.id;
