-- How long the calling thread ran during each call and layer, from a system trace. Times are in nanoseconds.

INCLUDE PERFETTO MODULE executorch.calls;
INCLUDE PERFETTO MODULE executorch.system_threads;
INCLUDE PERFETTO MODULE intervals.intersect;

CREATE PERFETTO TABLE _et_caller_turns AS
SELECT id, ts, dur, run FROM _et_working_states WHERE is_caller AND state = 'running' ORDER BY id;

-- A layer that a GPU times is on no thread.
CREATE PERFETTO TABLE _et_work_spans AS
SELECT row_number() OVER () AS id, *
FROM (
  SELECT instruction_id, NULL AS layer, run, ts, duration AS dur
  FROM et_system_trace CROSS JOIN et_calls
  UNION ALL
  SELECT instruction_id, layer, run, ts, amount
  FROM et_system_trace CROSS JOIN et_backend_events
  WHERE layer IS NOT NULL AND clock = 'runtime'
)
WHERE run IN (SELECT run FROM et_run_threads);

-- One row per instruction or timed layer, and run whose scheduling is known.
CREATE PERFETTO TABLE et_running_times(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction as a whole.
  layer LONG,
  -- The run, in `et_runs`.
  run LONG,
  -- Its time in that run.
  duration LONG,
  -- The part of that in which the calling thread was on a core.
  running_time LONG
) AS
WITH parts AS (
  SELECT id, dur AS duration, 0 AS running_time FROM _et_work_spans
  UNION ALL
  SELECT id_0, 0, dur FROM _interval_intersect!((_et_work_spans, _et_caller_turns), (run))
)
SELECT s.instruction_id, s.layer, s.run, sum(p.duration) AS duration, sum(p.running_time) AS running_time
FROM parts AS p
CROSS JOIN _et_work_spans AS s ON s.id = p.id
GROUP BY s.instruction_id, s.layer, s.run
ORDER BY s.instruction_id, s.layer, s.run;

-- The same for each row of `et_work_time` that is a layer or a whole instruction.
CREATE PERFETTO TABLE et_typical_running_time(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction as a whole.
  layer LONG,
  -- Its row in `et_method_time`.
  series LONG,
  -- The median of its running time, in those runs behind `time_per_run` whose scheduling is known.
  running_time LONG
) AS
SELECT t.instruction_id, t.layer, r.series, CAST(round(percentile(t.running_time, 50)) AS INTEGER) AS running_time
FROM et_running_times AS t
CROSS JOIN _et_series_runs AS r ON r.run = t.run
WHERE r.is_counted
GROUP BY t.instruction_id, t.layer, r.series
ORDER BY t.instruction_id, t.layer;
