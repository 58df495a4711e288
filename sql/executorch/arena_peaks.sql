-- Arenas and their peaks. It builds no table with a row for each step, so that it stays quick.

INCLUDE PERFETTO MODULE executorch.instruction_rows;
INCLUDE PERFETTO MODULE executorch.selection;

-- Of several names for one mem_id, the last holds.
CREATE PERFETTO TABLE _et_arena_names AS
SELECT
  extract_arg(arg_set_id, 'et_arena_name.mem_id') AS mem_id,
  extract_arg(arg_set_id, 'et_arena_name.name') AS name,
  max(id) AS latest
FROM slice
WHERE category = 'et_arena_name'
GROUP BY mem_id;

-- One row per method and mem_id. In a profile, an arena is a device: the CPU is 0, and `cuda:N` is N + 1.
CREATE PERFETTO TABLE et_arenas(
  -- What `arena_id` columns refer to.
  id LONG,
  -- The method.
  method STRING,
  -- As in the program, from 1. C++ `MethodMeta` counts the same arenas from 0.
  mem_id LONG,
  -- The name that the user gave it.
  name STRING,
  -- Such as `cpu` or `cuda:1`.
  device STRING,
  -- The size that the runtime must be given. NULL when the input is not a program.
  planned_bytes LONG,
  -- Inferred from the offsets, since a program does not store it.
  alignment LONG,
  -- What the planner added at the end for a backend.
  padding_bytes LONG,
  -- The peak if ambiguous delegate arguments are views. NULL when that changes nothing.
  peak_if_views_bytes LONG,
  -- Why its figures may fall short of the truth.
  note STRING
) AS
SELECT
  extract_arg(s.arg_set_id, 'et_arena.id') AS id,
  extract_arg(s.arg_set_id, 'et_arena.method') AS method,
  extract_arg(s.arg_set_id, 'et_arena.mem_id') AS mem_id,
  n.name,
  extract_arg(s.arg_set_id, 'et_arena.device') AS device,
  extract_arg(s.arg_set_id, 'et_arena.planned_bytes') AS planned_bytes,
  extract_arg(s.arg_set_id, 'et_arena.alignment') AS alignment,
  extract_arg(s.arg_set_id, 'et_arena.padding_bytes') AS padding_bytes,
  extract_arg(s.arg_set_id, 'et_arena.peak_if_views_bytes') AS peak_if_views_bytes,
  extract_arg(s.arg_set_id, 'et_arena.note') AS note
FROM slice AS s
LEFT JOIN _et_arena_names AS n ON n.mem_id = extract_arg(s.arg_set_id, 'et_arena.mem_id')
WHERE s.category = 'et_arena' AND _et_is_selected!(extract_arg(s.arg_set_id, 'et_arena.method'))
ORDER BY id;

CREATE PERFETTO INDEX _et_arenas_by_method ON et_arenas(method, mem_id);

-- A trace that is made for one report packs each arena's samples as JSON, with one text for each step.
-- That lists live bytes, highest byte and instruction, so a cast gives the first without parsing the rest.
CREATE PERFETTO TABLE _et_packed_samples AS
SELECT
  extract_arg(arg_set_id, 'et_packed_samples.arena_id') AS arena_id,
  extract_arg(arg_set_id, 'et_packed_samples.first_step') AS first_step,
  extract_arg(arg_set_id, 'et_packed_samples.rows') AS packed
FROM slice
WHERE category = 'et_packed_samples';

CREATE PERFETTO VIEW _et_sample_rows AS
SELECT
  extract_arg(arg_set_id, 'et_sample.arena_id') AS arena_id,
  extract_arg(arg_set_id, 'et_sample.step') AS step,
  ts,
  CAST(value AS INTEGER) AS live_bytes,
  extract_arg(arg_set_id, 'et_sample.highest_byte') AS highest_byte,
  extract_arg(arg_set_id, 'et_sample.operator_id') AS instruction_id
FROM counter
WHERE extract_arg(arg_set_id, 'et_sample.arena_id') IS NOT NULL
  AND _et_in_selection!(extract_arg(arg_set_id, 'et_sample.arena_id') IN (SELECT id FROM et_arenas))
UNION ALL
SELECT
  p.arena_id,
  p.first_step + r.key,
  NULL,
  CAST(r.value AS INTEGER),
  json_extract('[' || r.value || ']', '$[1]'),
  json_extract('[' || r.value || ']', '$[2]')
FROM _et_packed_samples AS p
CROSS JOIN json_each(p.packed) AS r;

CREATE PERFETTO TABLE _et_peaks AS
WITH highest AS MATERIALIZED (
  SELECT arena_id, max(live_bytes) AS live_bytes FROM _et_sample_rows GROUP BY arena_id
)
SELECT l.arena_id, l.live_bytes, min(l.step) AS step, l.instruction_id
FROM _et_sample_rows AS l
CROSS JOIN highest AS h ON h.arena_id = l.arena_id AND h.live_bytes = l.live_bytes
GROUP BY l.arena_id
ORDER BY l.arena_id;

CREATE PERFETTO TABLE _et_peak_instructions AS
SELECT id, operator, module, source
FROM _et_instruction_rows
WHERE id IN (SELECT instruction_id FROM _et_peaks)
ORDER BY id;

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
LEFT JOIN _et_peak_instructions AS i ON i.id = p.instruction_id
ORDER BY arena_id;
