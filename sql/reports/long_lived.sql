-- Large tensors that stay live for long, by size times steps.
--
-- A skip connection is the usual case. State is left out, since it is always live.
-- @question peak 8
-- @example examples/unet.pte examples/unet.etrecord
-- @columns method mem_id name
-- @column size_bytes Its size.
-- @column steps For how many steps it is live.
-- @columns first_step last_step
-- @column at_peak 1 if it adds to the peak.
-- @columns shape module source

INCLUDE PERFETTO MODULE executorch.peak;

SELECT
  t.method, t.mem_id, t.name, t.size_bytes, t.last_step - t.first_step + 1 AS steps, t.first_step, t.last_step,
  p.tensor_id IS NOT NULL AS at_peak, t.shape, t.module, t.source
FROM et_tensors AS t
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
WHERE t.kind != 'state' AND t.last_step - t.first_step > 1
ORDER BY 1.0 * t.size_bytes * steps DESC, t.id;
