-- The things that matter for this model, largest share of RAM, flash or time first, each with what to try.
--
-- Faults come first, and then causes of other findings. Last, `needed` says why anything else over a fifth is there. These are the rows of et_findings, except that loose_plan also counts what a quick run
-- of optimize's search finds.
-- @needs nothing
-- @question better 1
-- @example examples/decoder
-- @column rule A name for scripts, which stays when the wording changes.
-- @column method The method. Empty for the file as a whole.
-- @column buffer The `arena`, `workspace` or `device` that it concerns, if any.
-- @columns mem_id
-- @column is_fault 1 if something is wrong, and not merely large.
-- @column resource `ram`, `flash` or `time`.
-- @column percent Its share of that resource. Empty for time that no dump measured.
-- @column size_bytes The bytes at stake. For time, those that the work writes in a run.
-- @column saving About the most that the advice saves: bytes or, for time, the trace's unit per run.
-- @column finding What was found.
-- @column advice What to try. For `needed`, why it is needed.

INCLUDE PERFETTO MODULE executorch.findings;

WITH searched AS MATERIALIZED (
  SELECT w.*, w.planned_bytes - e.size_bytes AS saving
  FROM et_notable_arenas AS w
  CROSS JOIN estimated_sizes AS e ON e.arena_id = w.arena_id
  LEFT JOIN et_findings AS f ON f.rule = 'loose_plan' AND f.buffer_id = w.buffer_id
  WHERE w.planned_bytes - e.size_bytes >= max(w.least_saving_bytes, coalesce(f.saving, 0) + 1)
), listed AS (
  SELECT rule, method, buffer, mem_id, is_fault, resource, percent, size_bytes, saving, finding, advice, priority
  FROM et_findings
  WHERE NOT (rule = 'loose_plan' AND buffer_id IN (SELECT buffer_id FROM searched))
  UNION ALL
  SELECT
    'loose_plan', method, 'arena', mem_id, 0, 'ram', et_percent(saving, whole_bytes), saving, saving,
    'The same work fits an arena that is ' || (100 * saving / planned_bytes) || '% smaller',
    'Run et-perfetto optimize on the file, which needs no new export', 2
  FROM searched
)
SELECT rule, method, buffer, mem_id, is_fault, resource, percent, size_bytes, saving, finding, advice
FROM listed
ORDER BY priority, percent DESC, saving IS NULL, size_bytes DESC, method, mem_id, rule;
