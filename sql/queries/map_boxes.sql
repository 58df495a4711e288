-- The rectangles of the map of $arena_id. $address_format is how printf() spells an offset.

SELECT
  id, first_step, last_step, t.offset AS y, size_bytes, name, shape, dtype, coalesce(category, kind) AS kind,
  module, operator, source, iif(t.offset IS NULL, NULL, printf($address_format, t.offset)) AS address,
  NULL AS instruction_id
FROM et_tensors AS t
WHERE arena_id = $arena_id AND size_bytes > 0;
