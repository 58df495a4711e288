-- What an ETDump's allocators handed out. Stock runtimes record none of this.
-- @needs nothing
-- @question fit 9
-- @example tests/samples/inputs/clocks.etdp
-- @column block The block of the dump, from 0.
-- @column allocator The allocator's name.
-- @column allocations How many times it was asked for memory.
-- @column size_bytes The sum of what it handed out.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT block, allocator, count(size_bytes) AS allocations, coalesce(sum(size_bytes), 0) AS size_bytes
FROM et_allocator_events
GROUP BY block, allocator
ORDER BY block, size_bytes DESC;
