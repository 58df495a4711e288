-- Everything that the device must have memory for, with the totals first.
--
-- The rows whose part is neither empty nor a total add up to ram_total. State is inside its arena, and a buffer
-- that is shared counts once. An empty size is unknown, not 0.
-- @question fit 1
-- @example examples/xnnpack/classifier.pte
-- @predicted
-- @empty This report needs a program.
-- @column method The method that needs it. Empty for what the whole program needs.
-- @column item What the row is, in words: `arena`, `packed weights`, `total` and so on.
-- @column name Which one: a total, an arena, a tensor or a backend.
-- @column mem_id The arena that the row is, or that its state is in.
-- @column offset Where state lies in its arena.
-- @column size_bytes The size. Empty if it is unknown.
-- @column note How the row counts, or why its size is in doubt.
-- @column part The same as `item`, as a fixed name for scripts. Empty for a row that repeats or details others.
-- @columns basis

INCLUDE PERFETTO MODULE executorch.provision;

WITH leading(part, position) AS (
  VALUES ('ram_total', 1), ('ram_load_peak', 2), ('ram_one_method', 3), ('flash_total', 4)
)
SELECT p.method, p.item, p.name, p.mem_id, p.offset, p.size_bytes, p.note, p.part, p.basis
FROM et_provision AS p
-- A trace with no prediction keeps the order of the release that wrote it.
LEFT JOIN leading AS l ON l.part = p.part AND EXISTS (SELECT 1 FROM et_assumptions)
ORDER BY
  l.position NULLS LAST, p.method NULLS LAST, p.item = 'total', p.item = 'state', p.item, p.mem_id, p.offset,
  p.size_bytes, p.name DESC;
