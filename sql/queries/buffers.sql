-- Every buffer, largest first. Its positions are its method's steps, or the layers of its fullest call.

WITH layers AS MATERIALIZED (
  SELECT instruction_id, count() AS layers FROM et_workspace_live_bytes GROUP BY instruction_id
)
SELECT
  b.*,
  CASE b.buffer
    WHEN 'workspace' THEN b.method || ', ' || b.name || ' at step ' || printf('%,d', b.peak_step)
    WHEN 'arena' THEN b.method || ', arena ' || b.mem_id || coalesce(' ' || b.name, '')
    ELSE coalesce(b.name, b.method || ', arena ' || b.mem_id)
  END AS title,
  iif(b.call_id IS NULL, m.first_step, 0) AS first_position,
  iif(b.call_id IS NULL, m.last_step - m.first_step + 1, coalesce(l.layers, 0)) AS positions
FROM et_buffers AS b
CROSS JOIN et_methods AS m ON m.method = b.method
LEFT JOIN layers AS l ON l.instruction_id = b.call_id
ORDER BY b.id;
