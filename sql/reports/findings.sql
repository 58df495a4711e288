-- The things that matter for this model, largest share of RAM, flash or time first, each with what to try.
--
-- Faults come before the rest. These are the rows of et_findings, except that loose_plan also counts what a quick run
-- of optimize's search finds.
-- @question better 1
-- @example examples/decoder
-- @column method The method. Empty for the file as a whole.
-- @columns mem_id
-- @column size_bytes The bytes at stake. For time, those that the work writes in a run.
-- @column finding What was found.
-- @column advice What to try.
-- @column is_fault 1 if something is wrong, and not merely large.
-- @column rule A name for scripts, which stays when the wording changes.
-- @column resource `ram`, `flash` or `time`.
-- @column percent Its share of that resource.
-- @column saving About the most that the advice saves: bytes or, for time, the trace's unit per run.

INCLUDE PERFETTO MODULE executorch.findings;

WITH searched AS MATERIALIZED (
  SELECT w.method, w.mem_id, w.planned_bytes, w.whole_bytes, w.planned_bytes - e.size_bytes AS saving
  FROM _et_estimated AS e
  CROSS JOIN _et_arena_wholes AS w ON w.arena_id = e.arena_id
  LEFT JOIN et_findings AS f ON f.rule = 'loose_plan' AND f.method = w.method AND f.mem_id = w.mem_id
  WHERE _et_bytes_matter(w.planned_bytes - e.size_bytes, w.whole_bytes)
    AND w.planned_bytes - e.size_bytes > coalesce(f.saving, 0)
), listed AS (
  SELECT method, mem_id, size_bytes, finding, advice, is_fault, rule, resource, percent, saving
  FROM et_findings
  WHERE NOT (rule = 'loose_plan' AND (method, mem_id) IN (SELECT method, mem_id FROM searched))
  UNION ALL
  SELECT
    method, mem_id, saving,
    'The same instructions fit an arena that is ' || (100 * saving / planned_bytes) || '% smaller',
    'Run et-perfetto optimize on the file, which needs no new export', 0, 'loose_plan', 'ram',
    _et_percent(saving, whole_bytes), saving
  FROM searched
)
SELECT * FROM listed
ORDER BY is_fault DESC, percent DESC, size_bytes DESC, method, mem_id, rule;
