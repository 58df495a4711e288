-- Everything that the device must have memory for, with the totals first.
--
-- Then come the parts, largest first, which add up to ram_total. The last rows have no part, since they repeat or
-- detail others: state is inside its arena, and a buffer that is shared counts once. An empty size is unknown, not 0.
-- @needs nothing
-- @question fit 1
-- @example examples/xnnpack/classifier.pte
-- @predicted
-- @empty This report needs a program.
-- @column part A total, such as `ram_total`, or a part of the RAM, such as `arena`. Empty for a row that repeats or details others.
-- @column method The method that needs it. Empty for what the whole program needs.
-- @column name Which one: a total, an arena, a tensor, a backend or a part of the file.
-- @column size_bytes The size. Empty if it is unknown.
-- @columns basis
-- @column mem_id The arena that the row is, or that its state is in.
-- @column offset Where state lies in its arena.
-- @column note What the row is and how it counts, or why its size is in doubt.

INCLUDE PERFETTO MODULE executorch.provision;

WITH totals(part, position) AS (
  VALUES ('ram_total', 1), ('ram_load_peak', 2), ('ram_one_method', 3), ('flash_total', 4)
)
SELECT p.part, p.method, p.name, p.size_bytes, p.basis, p.mem_id, p.offset, p.note
FROM et_provision AS p
LEFT JOIN totals AS t ON t.part = p.part
ORDER BY
  t.position NULLS LAST, p.part IS NULL, iif(p.part IS NULL, p.method, NULL) NULLS LAST, p.size_bytes DESC NULLS LAST,
  p.part, p.method, p.mem_id, p.offset, p.name, p.note;
