-- The lifetimes and aligned sizes that the packer places, arena by arena.
-- @needs tensors

SELECT arena_id, aligned_bytes, first_step, last_step
FROM _et_blocks
ORDER BY arena_id, id;
