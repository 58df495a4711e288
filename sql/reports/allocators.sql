-- What an ETDump's allocators handed out. Stock runtimes record none of this.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT block, allocator, count(size_bytes) AS allocations, coalesce(sum(size_bytes), 0) AS size_bytes
FROM et_allocator_events
GROUP BY block, allocator
ORDER BY block, size_bytes DESC;
