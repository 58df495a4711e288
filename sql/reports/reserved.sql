-- The most that a caching allocator held from each device, beside the most that was live.
-- @needs nothing
-- @question profile 4
-- @example tests/samples/v1-snapshot.pftrace.gz
-- @empty This report needs a CUDA snapshot or profile.
-- @columns method mem_id arena peak_live_bytes
-- @column peak_reserved_bytes The most that the allocator held, in use or cached. This is what the device must have.

INCLUDE PERFETTO MODULE executorch.profile;

SELECT u.method, u.mem_id, u.arena, u.peak_live_bytes, max(r.size_bytes) AS peak_reserved_bytes
FROM et_reserved_bytes AS r
CROSS JOIN et_peak_usage AS u ON u.arena_id = r.arena_id
GROUP BY r.arena_id
ORDER BY r.arena_id;
