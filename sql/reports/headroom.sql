-- What a better plan could save: each arena's lower bound, and the size that repacking reaches.
--
-- repacked_bytes includes backend padding, which the bound does not. It exceeds planned_bytes only when the
-- present plan is unsound. The packer runs on demand and hands its sizes to this query.
-- @total saving_bytes
-- @empty This report needs a program.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.headroom;

WITH sizes AS (
  SELECT a.*, b.lower_bound_bytes, iif(b.lower_bound_bytes = 0, 0, r.packed_bytes) + a.padding_bytes AS packed_bytes,
    a.id IN (SELECT arena_id FROM et_conflicts WHERE severity = 'error') AS unsound,
    a.method IN (SELECT method FROM et_instructions WHERE kind = 'jump') AS branches
  FROM et_lower_bounds AS b
  CROSS JOIN et_arenas AS a ON a.id = b.arena_id
  LEFT JOIN _et_repacked AS r ON r.arena_id = a.id
)
SELECT
  method, mem_id, planned_bytes, lower_bound_bytes,
  iif(unsound, packed_bytes, min(packed_bytes, planned_bytes)) AS repacked_bytes,
  max(0, planned_bytes - packed_bytes) AS saving_bytes,
  alignment, padding_bytes,
  CASE
    WHEN unsound THEN 'the present plan is unsound; see overlaps'
    WHEN branches THEN 'tight_planner leaves control flow to the default planner'
    ELSE note
  END AS note
FROM sizes
ORDER BY id;
