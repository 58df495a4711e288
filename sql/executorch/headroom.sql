-- What a better placement of the same lifetimes could give.

INCLUDE PERFETTO MODULE executorch.conflicts;
INCLUDE PERFETTO MODULE executorch.tensors;

-- The arenas for which no saving from tight_planner can be promised, and why.
CREATE PERFETTO TABLE _et_kept_plans AS
WITH reasons AS (
  SELECT
    a.id AS arena_id,
    CASE
      WHEN a.method IN (SELECT method FROM et_instructions WHERE kind = 'jump')
        THEN 'tight_planner leaves control flow to the default planner'
      WHEN a.id IN (
        SELECT extract_arg(arg_set_id, 'et_arena.id') FROM slice
        WHERE category = 'et_arena' AND extract_arg(arg_set_id, 'et_arena.pinned')
      ) THEN 'its kernels rely on the places that their backend''s own planner chose'
      WHEN a.peak_if_views_bytes IS NOT NULL
        OR a.id IN (SELECT arena_id FROM et_conflicts WHERE kind IN ('unwritten', 'misplaced', 'changed'))
        THEN 'its lifetimes are in doubt'
    END AS reason
  FROM et_arenas AS a
)
SELECT arena_id, reason FROM reasons WHERE reason IS NOT NULL ORDER BY arena_id;

CREATE PERFETTO TABLE _et_blocks AS
SELECT
  t.id, t.arena_id, t.first_step, t.last_step,
  (t.size_bytes + a.alignment - 1) / a.alignment * a.alignment AS aligned_bytes,
  -- Past the end of its arm, a cond's result and the other arm's tensors never exist together.
  min(t.last_step, coalesce(extract_arg(raw.arg_set_id, 'et_tensor.branch_last_step'), t.last_step)) AS certain_until
FROM et_tensors AS t
CROSS JOIN et_arenas AS a ON a.id = t.arena_id
CROSS JOIN _et_all_tensors AS raw ON raw.id = t.id
WHERE a.planned_bytes IS NOT NULL;

-- Each planned arena's peak with its tensors aligned. Only a new order, or work in place, gets an arena below it.
CREATE PERFETTO TABLE et_aligned_peaks(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The largest sum of aligned sizes that are live at one step, without backend padding.
  aligned_peak_bytes LONG,
  -- Why `tight_planner` keeps the present plan, if it does.
  kept_because STRING
) AS
WITH changes AS (
  SELECT arena_id, first_step AS step, aligned_bytes AS change FROM _et_blocks
  UNION ALL SELECT arena_id, certain_until + 1, -aligned_bytes FROM _et_blocks
  UNION ALL SELECT id, -1, 0 FROM et_arenas WHERE planned_bytes IS NOT NULL
), sums AS (
  SELECT arena_id, sum(change) OVER (PARTITION BY arena_id ORDER BY step) AS size_bytes FROM changes
)
SELECT s.arena_id, max(s.size_bytes) AS aligned_peak_bytes, k.reason AS kept_because
FROM sums AS s
LEFT JOIN _et_kept_plans AS k ON k.arena_id = s.arena_id
GROUP BY s.arena_id
ORDER BY s.arena_id;
