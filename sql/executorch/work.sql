-- Work: kernel calls, and the layers that split a delegate call up. Times are in `et_trace.time_unit`.

INCLUDE PERFETTO MODULE executorch.calls;
INCLUDE PERFETTO MODULE executorch.devices;
INCLUDE PERFETTO MODULE executorch.layers;

-- A layer can run as several events, as it does on a GPU.
CREATE PERFETTO TABLE _et_layer_calls AS
SELECT instruction_id, layer, run, sum(amount) AS duration
FROM et_backend_events
WHERE layer IS NOT NULL AND clock != 'value' AND unit = (SELECT time_unit FROM et_trace)
GROUP BY instruction_id, run, layer
ORDER BY instruction_id, run;

CREATE PERFETTO TABLE _et_split_calls AS
SELECT DISTINCT instruction_id FROM _et_layer_calls ORDER BY instruction_id;

-- One row per call of an instruction, and per timed layer and run. A delegate call keeps what its layers do not explain.
CREATE PERFETTO TABLE et_work_calls(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction.
  layer LONG,
  -- The run, in `et_runs`. NULL in a profile.
  run LONG,
  -- How many calls the row stands for. It is 1 unless a loop repeats a delegate call whose layers are timed.
  calls LONG,
  -- Their time.
  duration LONG
) AS
WITH own AS (
  SELECT instruction_id, run, 1 AS calls, duration FROM et_calls WHERE instruction_id IN (SELECT instruction_id FROM _et_split_calls)
  UNION ALL SELECT instruction_id, run, 0, -duration FROM _et_layer_calls
), remainders AS MATERIALIZED (
  SELECT instruction_id, run, sum(calls) AS calls, max(0, sum(duration)) AS duration FROM own GROUP BY instruction_id, run
)
SELECT instruction_id, NULL AS layer, run, 1 AS calls, duration FROM et_calls WHERE instruction_id NOT IN (SELECT instruction_id FROM _et_split_calls)
UNION ALL SELECT instruction_id, NULL, run, calls, duration FROM remainders
UNION ALL
SELECT l.instruction_id, l.layer, l.run, r.calls, l.duration
FROM _et_layer_calls AS l
CROSS JOIN remainders AS r ON r.instruction_id = l.instruction_id AND r.run = l.run;

-- What those rows are. A layer without a module counts for the module around its call.
CREATE PERFETTO TABLE _et_work AS
SELECT id AS instruction_id, NULL AS layer, method, step, kind, operator, module, source, source_lines
FROM et_instructions
WHERE id NOT IN (SELECT instruction_id FROM _et_split_calls)
UNION ALL
SELECT id, NULL, method, step, kind, operator || ' (between layers)', module, NULL, NULL
FROM et_instructions
WHERE id IN (SELECT instruction_id FROM _et_split_calls)
UNION ALL
SELECT l.instruction_id, l.layer, l.method, l.step, 'layer', l.operator, coalesce(l.module, i.module), l.source, NULL
FROM et_layers AS l
CROSS JOIN et_instructions AS i ON i.id = l.instruction_id
WHERE l.instruction_id IN (SELECT instruction_id FROM _et_split_calls)
ORDER BY instruction_id, layer;

-- How much each run counts in a mean per run. A first run is left out of it when its method has others.
CREATE PERFETTO TABLE _et_run_shares AS
WITH counted AS (
  SELECT run, first_run, sum(NOT first_run) OVER (PARTITION BY method) AS later_runs FROM et_runs
)
SELECT
  run,
  first_run AND later_runs > 0 AS is_set_apart,
  CASE WHEN later_runs = 0 THEN 1.0 WHEN first_run THEN 0.0 ELSE 1.0 / later_runs END AS share
FROM counted
ORDER BY run;

-- Each method that ran, with its runs added up as `et_work_time` adds up its work.
CREATE PERFETTO VIEW et_method_time(
  -- The method.
  method STRING,
  -- The spans of all its runs.
  total_time LONG,
  -- Their mean, without the first if there are others. It is not rounded.
  time_per_run DOUBLE,
  -- That first run. NULL if `time_per_run` leaves none out.
  first_run_time LONG
) AS
SELECT
  r.method, sum(r.duration) AS total_time, sum(r.duration * s.share) AS time_per_run,
  sum(iif(s.is_set_apart, r.duration, NULL)) AS first_run_time
FROM et_runs AS r
CROSS JOIN _et_run_shares AS s ON s.run = r.run
GROUP BY r.method;

-- Overlapping events explain a moment once.
CREATE PERFETTO TABLE _et_backend_time AS
WITH spans AS (
  SELECT instruction_id, ts, ts + amount AS ends, max(ts + amount) OVER (
    PARTITION BY instruction_id, run ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ) AS covered_to
  FROM et_backend_events
  WHERE clock = 'runtime'
)
SELECT instruction_id, sum(max(0, ends - max(ts, coalesce(covered_to, ts)))) AS backend_time
FROM spans
WHERE instruction_id IS NOT NULL
GROUP BY instruction_id
ORDER BY instruction_id;

-- What is known only of an instruction as a whole.
CREATE PERFETTO TABLE _et_whole_calls AS
WITH sums AS (
  SELECT
    instruction_id, sum(duration) AS total_time, sum(kernel_time) AS kernel_time, max(duration) AS max_time,
    max(live_bytes) AS live_bytes
  FROM et_calls
  GROUP BY instruction_id
)
SELECT s.*, s.total_time - coalesce(b.backend_time, 0) AS self_time, d.device_time, d.cpu_only_time
FROM sums AS s
LEFT JOIN _et_backend_time AS b ON b.instruction_id = s.instruction_id
LEFT JOIN et_device_calls AS d ON d.instruction_id = s.instruction_id
ORDER BY s.instruction_id;

-- Each instruction and each timed layer. Together they add up to the instructions' time.
CREATE PERFETTO TABLE et_work_time(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction.
  layer LONG,
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- As in `et_instructions`, or `layer`.
  kind STRING,
  -- The operator. A delegate call whose layers are timed keeps the rest, and its name ends in `(between layers)`.
  operator STRING,
  -- The module. For a layer that has none, the module around its call.
  module STRING,
  -- The source line.
  source STRING,
  -- How many source lines a delegate call stands for.
  source_lines LONG,
  -- How often it ran.
  calls LONG,
  -- Its time in all runs.
  total_time LONG,
  -- Its mean time in a run, without the method's first if there are others. NULL in a profile.
  time_per_run LONG,
  -- Its time in that first run. NULL if `time_per_run` leaves none out.
  first_run_time LONG,
  -- How often it runs in one of the runs behind `time_per_run`.
  calls_per_run DOUBLE,
  -- For a delegate call, the part of `total_time` that its backend's events do not explain. Otherwise all of it.
  self_time LONG,
  -- The part of `total_time` inside `native_call_` events.
  kernel_time LONG,
  -- The most bytes live in all arenas while it ran.
  live_bytes LONG,
  -- As in `et_device_calls`.
  device_time LONG,
  -- As in `et_device_calls`.
  cpu_only_time LONG
) AS
WITH sums AS MATERIALIZED (
  SELECT
    c.instruction_id, c.layer, sum(c.calls) AS calls, sum(c.duration) AS total_time,
    CAST(round(sum(c.duration * s.share)) AS INTEGER) AS time_per_run, sum(c.calls * s.share) AS calls_per_run,
    sum(iif(s.is_set_apart, c.duration, NULL)) AS first_run_time
  FROM et_work_calls AS c
  LEFT JOIN _et_run_shares AS s ON s.run = c.run
  GROUP BY c.instruction_id, c.layer
)
SELECT
  w.instruction_id, w.layer, w.method, w.step, w.kind, w.operator, w.module, w.source, w.source_lines,
  s.calls, s.total_time, s.time_per_run, s.first_run_time, s.calls_per_run,
  iif(w.layer IS NULL, min(c.self_time, s.total_time), s.total_time) AS self_time,
  iif(w.layer IS NULL, c.kernel_time, NULL) AS kernel_time, c.live_bytes, c.device_time, c.cpu_only_time
FROM _et_work AS w
CROSS JOIN sums AS s ON s.instruction_id = w.instruction_id AND s.layer IS w.layer
LEFT JOIN _et_whole_calls AS c ON c.instruction_id = w.instruction_id
ORDER BY w.instruction_id, w.layer;

-- The same with each delegate call whole.
CREATE PERFETTO TABLE et_instruction_time(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- As in `et_instructions`.
  kind STRING,
  -- The operator.
  operator STRING,
  -- The module.
  module STRING,
  -- The source line.
  source STRING,
  -- How often it ran.
  calls LONG,
  -- The spans of the whole instruction.
  total_time LONG,
  -- As in `et_work_time`, with its layers.
  time_per_run LONG,
  -- As in `et_work_time`, with its layers.
  first_run_time LONG,
  -- For a delegate, the time that its backend events do not explain. Otherwise the same as `total_time`.
  self_time LONG,
  -- The longest call.
  max_time LONG,
  -- As in `et_device_calls`.
  device_time LONG,
  -- As in `et_device_calls`.
  cpu_only_time LONG
) AS
WITH sums AS (
  SELECT instruction_id, max(calls) AS calls, sum(time_per_run) AS time_per_run, sum(first_run_time) AS first_run_time
  FROM et_work_time
  GROUP BY instruction_id
)
SELECT
  s.instruction_id, i.method, i.step, i.kind, i.operator, i.module, i.source, s.calls, c.total_time, s.time_per_run,
  s.first_run_time, c.self_time, c.max_time, c.device_time, c.cpu_only_time
FROM sums AS s
CROSS JOIN _et_whole_calls AS c ON c.instruction_id = s.instruction_id
CROSS JOIN et_instructions AS i ON i.id = s.instruction_id
ORDER BY s.instruction_id;
