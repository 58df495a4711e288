-- Time by instruction and by layer, which splits a delegate call up.

INCLUDE PERFETTO MODULE executorch.calls;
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

-- The time of each instruction and layer in each run. A delegate call keeps what its layers do not explain:
--   instruction_id  layer  run  calls  duration
--   4               NULL   0    1      2000
--   4               0      0    1      30000
CREATE PERFETTO TABLE _et_work_calls AS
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

-- Each instruction and each timed layer. Together they add up to the instructions' time.
CREATE PERFETTO TABLE et_work_time(
  -- The instruction, in `et_instructions`.
  instruction_id LONG,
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
  calls_per_run DOUBLE
) AS
WITH sums AS MATERIALIZED (
  SELECT
    c.instruction_id, c.layer, sum(c.calls) AS calls, sum(c.duration) AS total_time,
    CAST(round(sum(c.duration * s.share)) AS INTEGER) AS time_per_run, sum(c.calls * s.share) AS calls_per_run,
    sum(iif(s.is_set_apart, c.duration, NULL)) AS first_run_time
  FROM _et_work_calls AS c
  LEFT JOIN _et_run_shares AS s ON s.run = c.run
  GROUP BY c.instruction_id, c.layer
)
SELECT
  w.instruction_id, w.layer, w.method, w.step, w.kind, w.operator, w.module, w.source, w.source_lines,
  s.calls, s.total_time, s.time_per_run, s.first_run_time, s.calls_per_run
FROM _et_work AS w
CROSS JOIN sums AS s ON s.instruction_id = w.instruction_id AND s.layer IS w.layer
ORDER BY w.instruction_id, w.layer;

-- The same with each delegate call whole.
CREATE PERFETTO TABLE _et_instruction_run_time AS
SELECT
  instruction_id, sum(time_per_run) AS time_per_run, sum(first_run_time) AS first_run_time,
  max(calls_per_run) AS calls_per_run
FROM et_work_time
GROUP BY instruction_id
ORDER BY instruction_id;
