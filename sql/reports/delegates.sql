-- Each delegate call: its blob, its memory, and the tensors that cross its boundary.
--
-- An empty scratch_bytes is unknown, not 0. Calls can share scratch and weights, so take totals from provision.
-- @predicted

INCLUDE PERFETTO MODULE executorch.dataflow;
INCLUDE PERFETTO MODULE executorch.delegates;

SELECT
  d.method, d.step, d.backend, d.blob_bytes, d.scratch_bytes, d.temp_bytes,
  sum(iif(u.is_write, 0, t.size_bytes)) AS input_bytes,
  sum(u.is_write * t.size_bytes) AS output_bytes,
  group_concat(iif(u.is_write, NULL, t.name || ' ' || t.dtype || t.shape), ', ') AS inputs,
  group_concat(iif(u.is_write, t.name || ' ' || t.dtype || t.shape, NULL), ', ') AS outputs,
  d.fast_scratch_bytes, d.packed_bytes, d.table_bytes, d.overhead_bytes, d.basis, d.built_for
FROM et_delegates AS d
LEFT JOIN et_tensor_uses AS u ON u.instruction_id = d.instruction_id
LEFT JOIN _et_all_tensors AS t ON t.id = u.tensor_id
GROUP BY d.instruction_id
ORDER BY d.instruction_id;
