-- The peak of each arena.

INCLUDE PERFETTO MODULE executorch.arenas;

CREATE PERFETTO TABLE _et_peaks AS
WITH highest AS MATERIALIZED (
  SELECT arena_id, max(live_bytes) AS live_bytes FROM et_live_bytes GROUP BY arena_id
)
SELECT l.arena_id, l.live_bytes, min(l.step) AS step, l.instruction_id
FROM highest AS h
CROSS JOIN et_live_bytes AS l ON l.arena_id = h.arena_id AND l.live_bytes = h.live_bytes
GROUP BY l.arena_id
ORDER BY l.arena_id;

-- Each arena's peak.
CREATE PERFETTO TABLE et_peak_usage(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- The size that the runtime must be given.
  planned_bytes LONG,
  -- The most bytes that are live at one step.
  peak_live_bytes LONG,
  -- Planned, less the peak.
  slack_bytes LONG,
  -- The first step that reaches the peak. NULL for an arena with no tensors.
  peak_step LONG,
  -- What runs at that step. `(entry)` is before the first instruction.
  peak_operator STRING,
  -- That operator's module.
  peak_module STRING,
  -- That operator's source line.
  peak_source STRING,
  -- The name that the user gave the arena, or else its device unless that is a program's CPU.
  arena STRING,
  -- Why the peak may fall short of the truth.
  note STRING
) AS
SELECT
  a.id AS arena_id,
  a.method,
  a.mem_id,
  a.planned_bytes,
  coalesce(p.live_bytes, 0) AS peak_live_bytes,
  a.planned_bytes - coalesce(p.live_bytes, 0) AS slack_bytes,
  p.step AS peak_step,
  iif(p.step = -1, '(entry)', i.operator) AS peak_operator,
  i.module AS peak_module,
  i.source AS peak_source,
  coalesce(a.name, iif(a.planned_bytes IS NULL, a.device, nullif(a.device, 'cpu'))) AS arena,
  a.note
FROM et_arenas AS a
LEFT JOIN _et_peaks AS p ON p.arena_id = a.id
LEFT JOIN et_instructions AS i ON i.id = p.instruction_id
ORDER BY arena_id;
