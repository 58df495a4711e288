-- What a better plan could save: each arena's lower bound, and the sizes that repacking and optimize reach.
--
-- optimized_bytes is what `et-perfetto optimize` makes of the file. It also reorders and works in place, so it can
-- be below lower_bound_bytes, which is for today's lifetimes. It is empty for an unsound method.
-- saving_bytes is what exporting with tight_planner gives back, so it is 0 where that keeps the present plan.
-- repacked_bytes includes backend padding, which the bound does not. It exceeds planned_bytes only when the
-- present plan is unsound. Both searches run on demand, and hand their sizes to this query.
-- @total saving_bytes
-- @empty This report needs a program.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.headroom;

WITH sizes AS (
  SELECT
    a.*, b.lower_bound_bytes, k.reason,
    iif(b.lower_bound_bytes = 0, 0, r.size_bytes) + a.padding_bytes AS packed_bytes, o.size_bytes AS optimized_bytes,
    a.id IN (SELECT arena_id FROM et_conflicts WHERE severity = 'error') AS unsound
  FROM et_lower_bounds AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  LEFT JOIN _et_repacked AS r ON r.arena_id = a.id
  LEFT JOIN _et_optimized AS o ON o.arena_id = a.id
  LEFT JOIN _et_kept_plans AS k ON k.arena_id = a.id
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
  iif(unsound, 'the present plan is unsound; see overlaps', coalesce(note, reason)) AS note,
  optimized_bytes
FROM sizes
ORDER BY id;
