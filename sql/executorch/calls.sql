-- Each call of an instruction, and what backends recorded in it. Times are in `et_trace.time_unit`.

INCLUDE PERFETTO MODULE executorch.runs;
INCLUDE PERFETTO MODULE executorch.selection;

CREATE PERFETTO TABLE _et_kernels AS
SELECT parent_id, dur FROM slice WHERE category = 'et_kernel' ORDER BY parent_id;

-- One row per execution of an instruction, or per top-level operator call of a profile.
CREATE PERFETTO TABLE et_calls(
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id),
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The run, in `et_runs`. NULL in a profile.
  run LONG,
  -- When it began.
  ts TIMESTAMP,
  -- The span of the whole instruction.
  duration LONG,
  -- The part of it inside the `native_call_` event. Do not add the two.
  kernel_time LONG,
  -- The bytes live in all arenas while it ran, along the path that this run took. Needs the program.
  live_bytes LONG
) AS
SELECT
  s.id AS slice_id,
  extract_arg(s.arg_set_id, 'et_call.operator_id') AS instruction_id,
  coalesce(extract_arg(s.arg_set_id, 'et_call.run'), extract_arg(parent.arg_set_id, 'et_run.run')) AS run,
  s.ts,
  s.dur AS duration,
  k.dur AS kernel_time,
  extract_arg(s.arg_set_id, 'et_call.live_bytes') AS live_bytes
FROM slice AS s
LEFT JOIN slice AS parent ON parent.id = s.parent_id
LEFT JOIN _et_kernels AS k ON k.parent_id = s.id
WHERE s.category = 'et_call'
  AND _et_in_selection!(extract_arg(s.arg_set_id, 'et_call.operator_id') IN (SELECT id FROM et_instructions))
  AND _et_is_selected_run!(coalesce(extract_arg(s.arg_set_id, 'et_call.run'), extract_arg(parent.arg_set_id, 'et_run.run')))
UNION ALL
SELECT s.id, i.id, NULL, s.ts, s.dur, NULL, NULL
FROM et_instructions AS i
CROSS JOIN slice AS s ON s.id = i.slice_id
WHERE (SELECT kind FROM et_trace) = 'profile'
ORDER BY slice_id;

-- What delegates recorded about their own work.
CREATE PERFETTO TABLE et_backend_events(
  -- The delegate call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The run, in `et_runs`.
  run LONG,
  -- The backend's string id, or `backend event N`.
  name STRING,
  -- The backend's integer id.
  event_id LONG,
  -- The backend's metadata bytes, in hexadecimal.
  metadata_hex STRING,
  -- `runtime` for a span inside its call, `foreign` for one on another clock, `value` for a bare number.
  clock STRING,
  -- `measured`, or `inferred` when its position on the timeline was not recorded.
  placement STRING,
  -- Where it is drawn.
  ts TIMESTAMP,
  -- Its duration or value, in `unit`. Only those on the `runtime` clock can be compared with other times.
  amount LONG,
  -- The trace's time unit, `ns` or `ticks` of a foreign clock, or what a value counts.
  unit STRING,
  -- The module of its layer, or that which the backend's own map gives.
  module STRING,
  -- Its source line, likewise.
  source STRING,
  -- The layer of the call that it times, in `et_layers`.
  layer LONG
) AS
SELECT
  extract_arg(s.arg_set_id, 'et_backend_event.operator_id') AS instruction_id,
  coalesce(extract_arg(s.arg_set_id, 'et_backend_event.run'), c.run) AS run,
  s.name,
  extract_arg(s.arg_set_id, 'et_backend_event.id') AS event_id,
  extract_arg(s.arg_set_id, 'et_backend_event.metadata_hex') AS metadata_hex,
  extract_arg(s.arg_set_id, 'et_backend_event.clock') AS clock,
  extract_arg(s.arg_set_id, 'et_backend_event.placement') AS placement,
  s.ts,
  coalesce(extract_arg(s.arg_set_id, 'et_backend_event.amount'), s.dur) AS amount,
  extract_arg(s.arg_set_id, 'et_backend_event.unit') AS unit,
  extract_arg(s.arg_set_id, 'et_backend_event.module') AS module,
  extract_arg(s.arg_set_id, 'et_backend_event.source') AS source,
  extract_arg(s.arg_set_id, 'et_backend_event.layer') AS layer
FROM slice AS s
LEFT JOIN et_calls AS c ON c.slice_id = s.parent_id
WHERE s.category = 'et_backend_event'
  AND _et_in_selection!(coalesce(extract_arg(s.arg_set_id, 'et_backend_event.run'), c.run) IN (SELECT run FROM et_runs))
  AND _et_is_selected_run!(coalesce(extract_arg(s.arg_set_id, 'et_backend_event.run'), c.run));
