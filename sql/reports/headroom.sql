-- How small each arena and the whole peak get with optimize, and each arena with tight_planner.
--
-- There are two ways to a smaller arena: run optimize on the finished file, or export again with tight_planner. Both
-- searches run on demand, and hand their sizes to this query. A delegated model gains mostly outside its arenas, which
-- the three peaks show. They are of the whole program, and so the same in each row.
-- @needs tensors
-- @predicted
-- @question better 2
-- @example examples/unet.pte
-- @empty This report needs a program.
-- @columns method mem_id planned_bytes
-- @column optimized_bytes Its size after `et-perfetto optimize`, which drops copies, moves tensors, reorders and works in place. A cut delegate makes it larger. Empty for an unsound method.
-- @column tight_planner_bytes Its size when exported with `tight_planner`, which only moves tensors. It exceeds `planned_bytes` only for an unsound plan.
-- @column alignment The alignment of the offsets, which every new plan keeps.
-- @column padding_bytes What the planner added at the end for a backend. Each size includes it.
-- @column peak_bytes The most RAM of all kinds at any moment. Empty, like the next two, where only the plan can change.
-- @column optimized_peak_bytes About that after `optimize`, or less.
-- @column split_peak_bytes About that after `optimize --split`, or less.
-- @column note Why `tight_planner` keeps the present plan, or why the figures are in doubt.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.headroom;
INCLUDE PERFETTO MODULE executorch.outlook;

WITH sizes AS (
  SELECT
    a.*, b.kept_because AS reason,
    iif(b.aligned_peak_bytes = 0, 0, r.size_bytes) + a.padding_bytes AS packed_bytes, o.size_bytes AS optimized_bytes,
    a.id IN (SELECT arena_id FROM et_conflicts WHERE severity = 'error') AS unsound
  FROM et_aligned_peaks AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  LEFT JOIN repacked_sizes AS r ON r.arena_id = a.id
  LEFT JOIN optimized_sizes AS o ON o.arena_id = a.id
)
SELECT
  method, mem_id, planned_bytes, optimized_bytes,
  CASE
    WHEN unsound AND (reason IS NULL OR packed_bytes > planned_bytes) THEN packed_bytes
    WHEN reason IS NULL THEN min(packed_bytes, planned_bytes)
    ELSE planned_bytes
  END AS tight_planner_bytes,
  alignment, padding_bytes, o.peak_bytes, o.optimized_peak_bytes, o.split_peak_bytes,
  CASE
    WHEN unsound THEN 'the present plan is unsound; see overlaps'
    WHEN packed_bytes IS NULL THEN 'not searched: give the input to report headroom --show-sql'
    ELSE coalesce(note, reason)
  END AS note
FROM sizes
LEFT JOIN et_outlook AS o ON TRUE
ORDER BY id;
