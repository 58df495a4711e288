-- Arenas, and how many of their bytes are live.

INCLUDE PERFETTO MODULE executorch.instructions;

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

-- The live-bytes counter. A program has a row for every step; a profile has one wherever it changes.
CREATE PERFETTO TABLE et_live_bytes(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The step.
  step LONG,
  -- Where it is drawn, like `slice.ts`. That is real time only in a profile that has a clock.
  ts TIMESTAMP,
  -- The size of the union of the live tensors' byte ranges, unaligned, at upper-bound shapes.
  live_bytes LONG,
  -- One past the highest live byte.
  highest_byte LONG,
  -- What was running, in `et_instructions`.
  instruction_id JOINID(et_instructions.id)
) AS
SELECT
  extract_arg(arg_set_id, 'et_sample.arena_id') AS arena_id,
  extract_arg(arg_set_id, 'et_sample.step') AS step,
  ts,
  CAST(value AS INTEGER) AS live_bytes,
  extract_arg(arg_set_id, 'et_sample.highest_byte') AS highest_byte,
  extract_arg(arg_set_id, 'et_sample.operator_id') AS instruction_id
FROM counter
-- The first test is quick, and rules out a system trace's counters.
WHERE arg_set_id IS NOT NULL AND extract_arg(arg_set_id, 'et_sample.arena_id') IN (SELECT id FROM et_arenas)
ORDER BY arena_id, step;
