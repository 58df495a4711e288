-- The rectangles of every workspace's map, where a step is a layer. A tensor is described by the layer that makes it.

SELECT
  t.slice_id AS id, t.first_layer AS first_step, t.last_layer AS last_step, t.offset AS y,
  t.size_bytes, t.name, t.shape, t.dtype, t.kind, l.module, l.operator, l.source, printf('%,d', t.offset) AS address,
  t.instruction_id
FROM et_workspace_tensors AS t
LEFT JOIN et_layers AS l ON l.instruction_id = t.instruction_id AND l.layer = t.first_layer
WHERE t.size_bytes > 0
ORDER BY t.instruction_id, t.first_layer, t.offset;
