-- The rectangles of every map. In a workspace, layers go across. A program's offsets are spelled in decimal, and a
-- profile's addresses in hexadecimal.
-- @needs tensors

SELECT
  id, coalesce(first_layer, first_step) AS first_step, coalesce(last_layer, last_step) AS last_step, a.offset AS y,
  size_bytes, name, shape, dtype, coalesce(category, kind) AS kind, module, operator, source,
  iif(a.offset IS NULL, NULL, printf(iif(buffer = 'device', '0x%x', '%,d'), a.offset)) AS address, buffer_id, call_id
FROM et_allocations AS a
WHERE size_bytes > 0
ORDER BY id;
