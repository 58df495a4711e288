-- The system trace that a dump was joined to. Times are in nanoseconds, on its clock.
-- @needs system

INCLUDE PERFETTO MODULE executorch.runs;

-- How the dump was joined. One row, or none without a system trace.
CREATE PERFETTO TABLE et_system_trace(
  -- What was added to the dump's times.
  clock_offset LONG,
  -- Where that is from: `counter`, `sections` or `given`.
  offset_method STRING,
  -- The name of that counter or those sections.
  evidence STRING,
  -- How far the true offset may be from it. NULL if it was given, or is from one reading.
  uncertainty LONG,
  -- The process that made the runs. NULL if that is unknown.
  pid LONG,
  -- The system trace's first event.
  start_ts TIMESTAMP,
  -- Its last.
  end_ts TIMESTAMP
) AS
SELECT
  extract_arg(arg_set_id, 'et_system_trace.clock_offset') AS clock_offset,
  extract_arg(arg_set_id, 'et_system_trace.method') AS offset_method,
  extract_arg(arg_set_id, 'et_system_trace.evidence') AS evidence,
  extract_arg(arg_set_id, 'et_system_trace.uncertainty') AS uncertainty,
  extract_arg(arg_set_id, 'et_system_trace.pid') AS pid,
  extract_arg(arg_set_id, 'et_system_trace.start') AS start_ts,
  extract_arg(arg_set_id, 'et_system_trace.end') AS end_ts
FROM slice
WHERE category = 'et_system_trace';

-- The thread that called each run, where that is known.
CREATE PERFETTO TABLE et_callers(
  -- The run, in `et_runs`.
  run LONG,
  -- Its thread, in Perfetto's `thread` table.
  utid JOINID(thread.id),
  -- That thread's process.
  upid JOINID(process.id)
) AS
WITH facts AS MATERIALIZED (
  SELECT extract_arg(arg_set_id, 'et_caller.run') AS run, extract_arg(arg_set_id, 'et_caller.tid') AS tid
  FROM slice
  WHERE category = 'et_caller'
), threads AS MATERIALIZED (
  SELECT utid, upid, tid, start_ts FROM thread WHERE tid IN (SELECT tid FROM facts)
)
-- A tid can be used again. Beside max(), a bare column comes from the row that has the maximum.
SELECT run, utid, upid
FROM (
  SELECT r.run, t.utid, t.upid, max(coalesce(t.start_ts, 0))
  FROM facts AS f
  CROSS JOIN et_runs AS r ON r.run = f.run
  CROSS JOIN threads AS t ON t.tid = f.tid AND coalesce(t.start_ts, 0) <= r.ts
  GROUP BY r.run
)
ORDER BY run;
