-- What an ETDump or a profile measured. Times are in `et_trace.time_unit`.
-- @needs runs

INCLUDE PERFETTO MODULE executorch.instructions;
INCLUDE PERFETTO MODULE executorch.selection;
INCLUDE PERFETTO MODULE executorch.trace;

-- Before `--runs` leaves any out, so that a later run never passes for a first one.
CREATE PERFETTO TABLE _et_all_runs AS
WITH runs AS (
  SELECT id, ts, dur, arg_set_id,
    extract_arg(arg_set_id, 'et_run.run') AS run, extract_arg(arg_set_id, 'et_run.method') AS method
  FROM slice
  WHERE category = 'et_run' AND _et_is_selected!(extract_arg(arg_set_id, 'et_run.method'))
)
SELECT id, ts, dur, arg_set_id, run, method, row_number() OVER (PARTITION BY method ORDER BY run) = 1 AS first_run
FROM runs
ORDER BY run;

-- One row per execution of a method. With `--runs`, this and the tables of calls and events hold only those runs.
CREATE PERFETTO TABLE et_runs(
  -- Numbered from 0, in the dump's order.
  run LONG,
  -- The method. Without a program or a record it is `(unknown)`.
  method STRING,
  -- When it began.
  ts TIMESTAMP,
  -- The span of `Method::execute`.
  duration LONG,
  -- `ns`, `cycles` or `ticks`.
  unit STRING,
  -- Whether it is its method's first, which is often far slower than the rest.
  first_run BOOL,
  -- For a first run, the load right before it. NULL when several loads precede it, as a load names no method.
  load_time LONG,
  -- False when the dump does not hold its end.
  complete BOOL,
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id)
) AS
SELECT
  run, method, ts, dur AS duration,
  (SELECT time_unit FROM et_trace) AS unit,
  first_run,
  extract_arg(arg_set_id, 'et_run.load_time') AS load_time,
  extract_arg(arg_set_id, 'et_run.complete') AS complete,
  id AS slice_id
FROM _et_all_runs
WHERE _et_is_selected_run!(run)
ORDER BY run;

-- Loading, and anything else that the runtime recorded outside an instruction.
CREATE PERFETTO TABLE et_runtime_spans(
  -- Its block of the dump, from 0.
  block LONG,
  -- Like `Program::load_method`, which contains `Method::init`.
  name STRING,
  -- When it began.
  ts TIMESTAMP,
  -- How long it took.
  duration LONG
) AS
SELECT extract_arg(arg_set_id, 'et_runtime_span.block') AS block, name, ts, dur AS duration
FROM slice
WHERE category = 'et_runtime_span';

-- Allocators that a dump names, and what was taken from them. These events have no time.
CREATE PERFETTO TABLE et_allocator_events(
  -- Its block of the dump, from 0.
  block LONG,
  -- The allocator's name.
  allocator STRING,
  -- NULL on the row that only declares the allocator.
  size_bytes LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_allocator_event.block') AS block,
  extract_arg(arg_set_id, 'et_allocator_event.allocator') AS allocator,
  extract_arg(arg_set_id, 'et_allocator_event.size_bytes') AS size_bytes
FROM slice
WHERE category = 'et_allocator_event';
