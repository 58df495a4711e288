-- Everything that the device must have memory for, with totals.
--
-- A total adds up arenas, caller-owned tensors and the largest delegate scratch. State is inside its arena,
-- and an arena that methods share counts once. An empty size is unknown, not 0.
-- @empty This report needs a program.

INCLUDE PERFETTO MODULE executorch.provision;

SELECT p.method, p.item, p.name, p.mem_id, p.offset, p.size_bytes, p.note
FROM et_provision AS p
ORDER BY p.method NULLS LAST, p.item = 'total', p.item = 'state', p.item, p.mem_id, p.offset, p.size_bytes, p.name DESC;
