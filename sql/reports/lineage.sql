-- What a tensor came from, and what it feeds.
--
-- direct is 1 when a single instruction joins the two tensors. step and operator say what wrote the related one.
-- @param tensor The tensor's name, as the tensors report shows it. The default is the largest at the peak.
-- @param version One version of it. The default is all of them.
-- @empty No tensor of that name has any data flow. The tensors report lists the names; a saved profile has no data flow.

INCLUDE PERFETTO MODULE executorch.dataflow;
INCLUDE PERFETTO MODULE executorch.peak;

WITH subjects AS MATERIALIZED (
  SELECT id, method, name FROM _et_all_tensors
  WHERE name = $tensor
    OR ($tensor IS NULL AND id = (SELECT tensor_id FROM et_peak_tensors ORDER BY counted_bytes DESC, tensor_id LIMIT 1))
)
SELECT
  s.method, s.name AS tensor, l.relation, l.direct, t.name, l.version, t.size_bytes, t.shape,
  i.step, i.operator, coalesce(i.module, t.module) AS module, coalesce(i.source, t.source) AS source
FROM subjects AS s
CROSS JOIN et_lineage(s.id, CAST($version AS INTEGER)) AS l
CROSS JOIN _et_all_tensors AS t ON t.id = l.tensor_id
LEFT JOIN et_instructions AS i ON i.id = l.writer_id
ORDER BY s.id, l.direct DESC, l.relation, iif(l.relation = 'feeds', i.step, -i.step) NULLS LAST, t.id;
