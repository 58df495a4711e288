-- What a better plan could save: each arena's lower bound, and the sizes that repacking and optimize reach.
--
-- There are two ways to a smaller arena: export again with tight_planner, or run optimize on the finished file. Both
-- searches run on demand, and hand their sizes to this query.
-- @question better 2
-- @example examples/unet.pte
-- @total saving_bytes
-- @empty This report needs a program.
-- @columns method mem_id planned_bytes
-- @column lower_bound_bytes No placement of today's lifetimes can be smaller. It leaves out the backend's padding.
-- @column repacked_bytes The size after only moving tensors, with the padding. It exceeds `planned_bytes` only for an unsound plan.
-- @column saving_bytes What exporting with `tight_planner` gives back. It is 0 where that keeps the present plan.
-- @column alignment The alignment of the offsets, which every new plan keeps.
-- @column padding_bytes What the planner added at the end for a backend.
-- @column note Why nothing is promised, or why the figures are in doubt.
-- @column optimized_bytes The size after `et-perfetto optimize`, which also reorders and works in place, and so can be below the bound. Empty for an unsound method.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.headroom;

WITH sizes AS (
  SELECT
    a.*, b.aligned_peak_bytes AS lower_bound_bytes, b.kept_because AS reason,
    iif(b.aligned_peak_bytes = 0, 0, r.size_bytes) + a.padding_bytes AS packed_bytes, o.size_bytes AS optimized_bytes,
    a.id IN (SELECT arena_id FROM et_conflicts WHERE severity = 'error') AS unsound
  FROM et_aligned_peaks AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  LEFT JOIN repacked_sizes AS r ON r.arena_id = a.id
  LEFT JOIN optimized_sizes AS o ON o.arena_id = a.id
)
SELECT
  method, mem_id, planned_bytes, lower_bound_bytes,
  CASE
    WHEN unsound AND (reason IS NULL OR packed_bytes > planned_bytes) THEN packed_bytes
    WHEN reason IS NULL THEN min(packed_bytes, planned_bytes)
    ELSE planned_bytes
  END AS repacked_bytes,
  iif(reason IS NULL, max(0, planned_bytes - packed_bytes), 0) AS saving_bytes,
  alignment, padding_bytes,
  CASE
    WHEN unsound THEN 'the present plan is unsound; see overlaps'
    WHEN packed_bytes IS NULL THEN 'not searched: give the input to report headroom --show-sql'
    ELSE coalesce(note, reason)
  END AS note,
  optimized_bytes
FROM sizes
ORDER BY id;
