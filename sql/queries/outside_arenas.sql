-- What each method of a program needs beside its arenas: the caller's tensors, and each backend's scratch.

WITH items AS (
  SELECT method, iif(item = 'delegate scratch', name || ' scratch', item) AS item, size_bytes
  FROM _et_writable
  WHERE mem_id IS NULL AND EXISTS (SELECT 1 FROM et_file_parts)
)
SELECT method, item, sum(size_bytes) AS size_bytes
FROM items
GROUP BY method, item
ORDER BY method, size_bytes DESC;
