-- Every buffer, largest first.

SELECT
  b.*,
  CASE b.buffer
    WHEN 'workspace' THEN b.method || ', ' || b.name || ' at step ' || printf('%,d', b.peak_step)
    WHEN 'arena' THEN b.method || ', arena ' || b.mem_id || coalesce(' ' || b.name, '')
    ELSE coalesce(b.name, b.method || ', arena ' || b.mem_id)
  END AS title
FROM et_buffers AS b
ORDER BY b.id;
