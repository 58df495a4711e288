-- What gets a map: each buffer that holds anything, and then the other calls of a shared workspace.

WITH subjects AS (
  SELECT
    b.id AS buffer_id, b.buffer, b.method, b.mem_id, b.name, b.device, b.call_id,
    -- A budget holds each call alone, so its map has the size that it alone needs.
    coalesce(w.workspace_bytes, b.size_bytes) AS size_bytes, b.peak_live_bytes, b.peak_step, b.peak_layer, b.peak_operator,
    b.peak_module, b.peak_source, 0 AS is_further_call
  FROM et_buffers AS b
  LEFT JOIN et_workspaces AS w ON w.instruction_id = b.call_id
  WHERE iif(b.call_id IS NULL, b.peak_step IS NOT NULL, b.peak_live_bytes > 0)
  UNION ALL
  SELECT
    b.id, b.buffer, b.method, NULL, b.name, NULL, c.instruction_id, c.workspace_bytes, c.peak_live_bytes, c.step,
    c.peak_layer, coalesce(l.operator, c.peak_operator), l.module, l.source, 1
  FROM _et_workspace_calls AS c
  CROSS JOIN et_buffers AS b ON b.call_id = c.fullest_call_id
  LEFT JOIN et_layers AS l ON l.instruction_id = c.instruction_id AND l.layer = c.peak_layer
  WHERE c.instruction_id != c.fullest_call_id AND c.peak_live_bytes > 0
), layers AS MATERIALIZED (
  SELECT instruction_id, max(layer) AS last_layer FROM et_workspace_live_bytes GROUP BY instruction_id
), shared AS MATERIALIZED (
  -- The needs of several methods that are one buffer. The calls of one method that share are in one row of et_buffers.
  SELECT b.id AS buffer_id, n.buffer AS memory_key
  FROM _et_needs AS n
  CROSS JOIN et_buffers AS b ON b.method = n.method
  WHERE iif(b.buffer = 'arena', n.part = 'arena' AND n.mem_id = b.mem_id, n.part = 'delegate_workspace' AND n.name = b.name)
    AND n.buffer IN (SELECT buffer FROM _et_needs GROUP BY buffer HAVING count() > 1)
)
SELECT
  s.*, iif(s.call_id IS NULL, m.first_step, 0) AS first_step, coalesce(l.last_layer, m.last_step) AS last_step,
  iif(EXISTS (SELECT 1 FROM et_file_parts), coalesce(shared.memory_key, 'buffer ' || s.buffer_id), NULL) AS memory_key
FROM subjects AS s
LEFT JOIN shared ON shared.buffer_id = s.buffer_id
CROSS JOIN et_methods AS m ON m.method = s.method
LEFT JOIN layers AS l ON l.instruction_id = s.call_id
ORDER BY s.is_further_call, iif(s.is_further_call, -s.size_bytes, s.buffer_id), s.call_id;
