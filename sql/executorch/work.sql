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
SELECT
  id AS instruction_id, NULL AS layer, method, step, kind, operator, module, source, source_lines, first_piece_id,
  NULL AS first_piece_layer
FROM et_instructions
WHERE id NOT IN (SELECT instruction_id FROM _et_split_calls)
UNION ALL
SELECT id, NULL, method, step, kind, operator || ' (between layers)', module, NULL, NULL, first_piece_id, NULL
FROM et_instructions
WHERE id IN (SELECT instruction_id FROM _et_split_calls)
UNION ALL
SELECT
  l.instruction_id, l.layer, l.method, l.step, 'layer', l.operator, coalesce(l.module, i.module), l.source, NULL,
  l.first_piece_id, l.first_piece_layer
FROM et_layers AS l
CROSS JOIN et_instructions AS i ON i.id = l.instruction_id
WHERE l.instruction_id IN (SELECT instruction_id FROM _et_split_calls)
ORDER BY instruction_id, layer;

-- Overlapping events explain a moment once.
CREATE PERFETTO TABLE _et_backend_time AS
WITH spans AS (
  SELECT instruction_id, run, ts, ts + amount AS ends, max(ts + amount) OVER (
    PARTITION BY instruction_id, run ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ) AS covered_to
  FROM et_backend_events
  WHERE clock = 'runtime'
)
SELECT e.instruction_id, r.series, sum(max(0, e.ends - max(e.ts, coalesce(e.covered_to, e.ts)))) AS backend_time
FROM spans AS e
LEFT JOIN _et_series_runs AS r ON r.run = e.run
WHERE e.instruction_id IS NOT NULL
GROUP BY e.instruction_id, r.series
ORDER BY e.instruction_id;

-- What is known only of an instruction as a whole.
CREATE PERFETTO TABLE _et_whole_calls AS
WITH sums AS (
  SELECT
    c.instruction_id, r.series, sum(c.duration) AS total_time, sum(c.kernel_time) AS kernel_time,
    max(c.duration) AS max_time, max(c.live_bytes) AS live_bytes
  FROM et_calls AS c
  LEFT JOIN _et_series_runs AS r ON r.run = c.run
  GROUP BY c.instruction_id, r.series
)
SELECT s.*, s.total_time - coalesce(b.backend_time, 0) AS self_time, d.device_time, d.cpu_only_time
FROM sums AS s
LEFT JOIN _et_backend_time AS b ON b.instruction_id = s.instruction_id AND +b.series IS s.series
LEFT JOIN et_device_calls AS d ON d.instruction_id = s.instruction_id
ORDER BY s.instruction_id;

-- The time of each instruction and layer in each run, with all the turns of a loop together.
CREATE PERFETTO TABLE _et_run_work AS
SELECT
  c.instruction_id, c.layer, c.run, r.series, r.is_counted, r.is_set_apart, sum(c.calls) AS calls, sum(c.duration) AS duration
FROM et_work_calls AS c
LEFT JOIN _et_series_runs AS r ON r.run = c.run
GROUP BY c.instruction_id, c.layer, c.run
ORDER BY c.instruction_id, c.layer, c.run;

-- What each run that counts spends outside its instructions.
CREATE PERFETTO TABLE _et_run_gaps AS
WITH parts AS (
  SELECT run, series, duration FROM _et_series_runs WHERE is_counted
  UNION ALL
  SELECT r.run, r.series, -c.duration FROM et_calls AS c CROSS JOIN _et_series_runs AS r ON r.run = c.run WHERE r.is_counted
)
SELECT run, series, sum(duration) AS duration FROM parts GROUP BY run ORDER BY run;

-- The time between instructions, for each row of `et_method_time`.
CREATE PERFETTO VIEW et_gap_time(
  -- As in `et_method_time`.
  series LONG,
  -- Its median in a run.
  time_per_run LONG,
  -- As in `et_work_time`.
  spread_time LONG
) AS
SELECT
  series, CAST(round(percentile(duration, 50)) AS INTEGER) AS time_per_run,
  CAST(round(percentile(duration, 75) - percentile(duration, 25)) AS INTEGER) AS spread_time
FROM _et_run_gaps
GROUP BY series;

-- Work takes no time in a run that passes it by. Left out, such runs would make both sides of a branch typical.
CREATE PERFETTO TABLE _et_work_medians AS
WITH skipped AS (
  SELECT w.instruction_id, w.layer, w.series, m.counted_runs - sum(w.is_counted) AS runs
  FROM _et_run_work AS w
  CROSS JOIN et_method_time AS m ON m.series = w.series
  GROUP BY w.instruction_id, w.layer, w.series
  HAVING m.counted_runs > sum(w.is_counted)
), numbered AS MATERIALIZED (
  SELECT series, row_number() OVER (PARTITION BY series) AS number FROM _et_series_runs WHERE is_counted
), filled AS (
  SELECT instruction_id, layer, series, is_counted, is_set_apart, calls, duration FROM _et_run_work
  UNION ALL
  SELECT s.instruction_id, s.layer, s.series, 1, 0, 0, 0
  FROM skipped AS s
  CROSS JOIN numbered AS n ON n.series = s.series AND n.number <= s.runs
), marked AS (
  SELECT *, iif(is_counted, duration, NULL) AS counted_time FROM filled
)
SELECT
  instruction_id, layer, series, sum(calls) AS calls, sum(duration) AS total_time,
  percentile(counted_time, 50) AS time_per_run, percentile(counted_time, 75) - percentile(counted_time, 25) AS spread_time,
  percentile(iif(is_counted, calls, NULL), 50) AS calls_per_run, sum(iif(is_set_apart, duration, NULL)) AS first_run_time,
  nullif(sum(is_counted AND calls = 0 AND duration = 0), 0) AS skipped_runs
FROM marked
GROUP BY instruction_id, layer, series
ORDER BY instruction_id;

-- Each instruction and each timed layer. Together they add up to the instructions' time.
-- A language model has a row for each phase; `WHERE is_main_phase` leaves one.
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
  -- Its time in all runs of the phase.
  total_time LONG,
  -- Its median time in the runs that `et_method_time` counts. A run that passes it by counts as 0. NULL in a profile.
  time_per_run LONG,
  -- Its time in that first run. NULL if `time_per_run` leaves none out.
  first_run_time LONG,
  -- The median of how often it runs in one of those runs.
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
  cpu_only_time LONG,
  -- How far the quartiles of its time in a run lie apart. NULL unless several runs count.
  spread_time LONG,
  -- How many of those runs passed it by, as in a branch. NULL if none did.
  skipped_runs LONG,
  -- As in `et_method_time`.
  phase STRING,
  -- As in `et_method_time`. True in a profile.
  is_main_phase BOOL,
  -- Its row in `et_method_time`. NULL in a profile.
  series LONG,
  -- As in `et_instructions` or `et_layers`.
  first_piece_id JOINID(et_instructions.id),
  -- As in `et_layers`. NULL for an instruction.
  first_piece_layer LONG
) AS
WITH medians AS MATERIALIZED (SELECT * FROM _et_work_medians)
SELECT
  w.instruction_id, w.layer, w.method, w.step, w.kind, w.operator, w.module, w.source, w.source_lines,
  s.calls, s.total_time, CAST(round(s.time_per_run) AS INTEGER) AS time_per_run, s.first_run_time, s.calls_per_run,
  iif(w.layer IS NULL, min(c.self_time, s.total_time), s.total_time) AS self_time,
  iif(w.layer IS NULL, c.kernel_time, NULL) AS kernel_time, c.live_bytes, c.device_time, c.cpu_only_time,
  iif(m.counted_runs > 1, CAST(round(s.spread_time) AS INTEGER), NULL) AS spread_time, s.skipped_runs,
  m.phase, coalesce(m.is_main_phase, 1) AS is_main_phase, s.series, w.first_piece_id, w.first_piece_layer
FROM _et_work AS w
CROSS JOIN medians AS s ON s.instruction_id = w.instruction_id AND s.layer IS w.layer
LEFT JOIN _et_whole_calls AS c ON c.instruction_id = w.instruction_id AND +c.series IS s.series
LEFT JOIN et_method_time AS m ON m.series = s.series
ORDER BY w.instruction_id, w.layer, s.series;

-- The same with the pieces added up that `optimize` made of an instruction or a layer. Each row is at its first piece.
CREATE PERFETTO VIEW et_whole_time(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction.
  layer LONG,
  -- How many pieces it has. NULL if it is not split.
  pieces LONG,
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- As in `et_work_time`.
  kind STRING,
  -- As in `et_work_time`.
  operator STRING,
  -- As in `et_work_time`.
  module STRING,
  -- The source line.
  source STRING,
  -- How often it ran. All its pieces make one call.
  calls LONG,
  -- As in `et_work_time`.
  total_time LONG,
  -- The sum of its pieces' medians.
  time_per_run LONG,
  -- As in `et_work_time`.
  first_run_time LONG,
  -- As in `et_work_time`.
  calls_per_run DOUBLE,
  -- As in `et_work_time`.
  live_bytes LONG,
  -- As in `et_device_calls`.
  device_time LONG,
  -- As in `et_device_calls`.
  cpu_only_time LONG,
  -- As in `et_work_time`, added up.
  spread_time LONG,
  -- As in `et_work_time`.
  skipped_runs LONG,
  -- As in `et_method_time`.
  phase STRING,
  -- As in `et_method_time`. True in a profile.
  is_main_phase BOOL
) AS
SELECT
  first_piece_id AS instruction_id, first_piece_layer AS layer, nullif(count(), 1) AS pieces, method, min(step) AS step, kind,
  operator, module, source, max(calls) AS calls, sum(total_time) AS total_time, sum(time_per_run) AS time_per_run,
  sum(first_run_time) AS first_run_time, max(calls_per_run) AS calls_per_run, max(live_bytes) AS live_bytes,
  sum(device_time) AS device_time, sum(cpu_only_time) AS cpu_only_time, sum(spread_time) AS spread_time,
  max(skipped_runs) AS skipped_runs, phase, is_main_phase
FROM et_work_time
GROUP BY first_piece_id, first_piece_layer, series;

-- As `et_work_time`, with each delegate call whole.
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
  cpu_only_time LONG,
  -- As in `et_work_time`, with its layers.
  spread_time LONG,
  -- How many of those runs passed it by, as in a branch. NULL if none did.
  skipped_runs LONG,
  -- As in `et_method_time`.
  phase STRING,
  -- As in `et_method_time`. True in a profile.
  is_main_phase BOOL,
  -- Its row in `et_method_time`. NULL in a profile.
  series LONG
) AS
WITH sums AS (
  SELECT
    instruction_id, series, phase, is_main_phase, max(calls) AS calls, sum(time_per_run) AS time_per_run,
    sum(first_run_time) AS first_run_time, sum(spread_time) AS spread_time,
    max(iif(layer IS NULL, skipped_runs, NULL)) AS skipped_runs
  FROM et_work_time
  GROUP BY instruction_id, series
)
SELECT
  s.instruction_id, i.method, i.step, i.kind, i.operator, i.module, i.source, s.calls, c.total_time, s.time_per_run,
  s.first_run_time, c.self_time, c.max_time, c.device_time, c.cpu_only_time, s.spread_time, s.skipped_runs, s.phase,
  s.is_main_phase, s.series
FROM sums AS s
CROSS JOIN _et_whole_calls AS c ON c.instruction_id = s.instruction_id AND +c.series IS s.series
CROSS JOIN et_instructions AS i ON i.id = s.instruction_id
ORDER BY s.instruction_id, s.series;
