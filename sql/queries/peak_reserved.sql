-- The most that the allocator of $arena_id held. NULL if the profile does not say.

SELECT max(size_bytes) AS size_bytes FROM et_reserved_bytes WHERE arena_id = $arena_id;
