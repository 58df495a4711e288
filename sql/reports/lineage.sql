-- What a tensor came from, and what it feeds.
-- @needs tensors
-- @question peak 11
-- @example examples/unet.pte -p tensor=cat_1
-- @param tensor The tensor's name, as the tensors report shows it. The default is the largest at an arena's peak.
-- @param version One version of it. The default is all of them.
-- @empty No tensor of that name has any data flow. The tensors report lists the names; a saved profile has no data flow.
-- @columns method
-- @column tensor The tensor that you asked about.
-- @column relation `came from` or `feeds`.
-- @column direct 1 if a single instruction joins the two tensors.
-- @column name The related tensor.
-- @column version Its version. A tensor starts at 0, and each later write in place adds 1.
-- @column size_bytes The related tensor's size.
-- @columns shape
-- @column step The step that wrote the related tensor.
-- @column operator The operator at that step.
-- @columns module source

INCLUDE PERFETTO MODULE executorch.buffers;
INCLUDE PERFETTO MODULE executorch.dataflow;

WITH subjects AS MATERIALIZED (
  SELECT id, method, name FROM et_all_tensors
  WHERE name = $tensor
    OR ($tensor IS NULL AND id = (
      SELECT id FROM et_allocations WHERE at_peak AND buffer != 'workspace' ORDER BY counted_bytes DESC, id LIMIT 1
    ))
)
SELECT
  s.method, s.name AS tensor, l.relation, l.direct, t.name, l.version, t.size_bytes, t.shape,
  i.step, i.operator, coalesce(i.module, t.module) AS module, coalesce(i.source, t.source) AS source
FROM subjects AS s
CROSS JOIN et_lineage(s.id, CAST($version AS INTEGER)) AS l
CROSS JOIN et_all_tensors AS t ON t.id = l.tensor_id
LEFT JOIN et_instructions AS i ON i.id = l.writer_id
ORDER BY s.id, l.direct DESC, l.relation, iif(l.relation = 'feeds', i.step, -i.step) NULLS LAST, t.id;
