-- What an ETDump or a profile measured. Times are in `et_trace.time_unit`.
-- @needs runs

INCLUDE PERFETTO MODULE executorch.phases;
INCLUDE PERFETTO MODULE executorch.selection;
INCLUDE PERFETTO MODULE executorch.trace;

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
  slice_id JOINID(slice.id),
  -- `prefill` or `decode` for a language model whose runs can be told apart. Otherwise `first` or `steady`.
  phase STRING,
  -- What told a prefill from a decode: `sizes` in the dump, the `times` of its layers, or that it was `given`.
  phase_basis STRING,
  -- How many tokens it took in, where the dump shows that.
  tokens LONG,
  -- The position of the first of them, in a dump from `run`.
  position LONG
) AS
SELECT
  r.run, r.method, r.ts, r.dur AS duration,
  (SELECT time_unit FROM et_trace) AS unit,
  r.first_run,
  extract_arg(r.arg_set_id, 'et_run.load_time') AS load_time,
  extract_arg(r.arg_set_id, 'et_run.complete') AS complete,
  r.id AS slice_id,
  coalesce(p.phase, iif(r.first_run, 'first', 'steady')) AS phase,
  p.basis AS phase_basis,
  extract_arg(r.arg_set_id, 'et_run.tokens') AS tokens,
  extract_arg(r.arg_set_id, 'et_run.position') AS position
FROM _et_all_runs AS r
LEFT JOIN _et_phases AS p ON p.run = r.run
WHERE _et_is_selected_run!(r.run)
ORDER BY r.run;

-- A series is the runs of one method and phase, and is named by the first of them. Its medians count neither a method's
-- first run nor one without an end, if it has others.
CREATE PERFETTO TABLE _et_series_runs AS
WITH ranked AS (
  SELECT
    run, method, duration, first_run, iif(phase_basis IS NULL, NULL, phase) AS phase,
    CASE WHEN NOT complete THEN 2 + first_run ELSE first_run END AS doubt
  FROM et_runs
)
SELECT
  run, method, phase, duration, min(run) OVER series AS series,
  doubt = min(doubt) OVER series AS is_counted,
  first_run AND doubt > min(doubt) OVER series AS is_set_apart
FROM ranked
WINDOW series AS (PARTITION BY method, phase)
ORDER BY run;

-- Each method that ran, and each phase of a language model.
CREATE PERFETTO TABLE et_method_time(
  -- The method.
  method STRING,
  -- The spans of all its runs.
  total_time LONG,
  -- Their median, without the method's first run or one that has no end, if there are others. It is not rounded.
  time_per_run DOUBLE,
  -- That first run. NULL if `time_per_run` leaves none out.
  first_run_time LONG,
  -- `prefill` or `decode`. NULL where the runs have no such phases.
  phase STRING,
  -- True of one row for each method: its decode, if it has two phases.
  is_main_phase BOOL,
  -- Whether the method keeps a language model's cache, whether or not its runs have phases.
  is_language_model BOOL,
  -- The number of its first run, which identifies the row.
  series LONG,
  -- How many runs there are.
  runs LONG,
  -- How many are behind `time_per_run`.
  counted_runs LONG,
  -- The time that a quarter of those stay within.
  p25_time LONG,
  -- The time that three quarters stay within.
  p75_time LONG
) AS
SELECT
  method, sum(duration) AS total_time, percentile(iif(is_counted, duration, NULL), 50) AS time_per_run,
  sum(iif(is_set_apart, duration, NULL)) AS first_run_time, phase,
  row_number() OVER (PARTITION BY method ORDER BY phase IS NOT 'decode') = 1 AS is_main_phase,
  phase IS NOT NULL OR method IN (SELECT method FROM _et_language_models) AS is_language_model,
  series, count() AS runs, sum(is_counted) AS counted_runs,
  CAST(round(percentile(iif(is_counted, duration, NULL), 25)) AS INTEGER) AS p25_time,
  CAST(round(percentile(iif(is_counted, duration, NULL), 75)) AS INTEGER) AS p75_time
FROM _et_series_runs
GROUP BY series
ORDER BY series;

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
