-- The figures that `diff` compares.
-- @needs instructions tensors

INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.devices;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.tensors;
INCLUDE PERFETTO MODULE executorch.weights;
INCLUDE PERFETTO MODULE executorch.work;

CREATE PERFETTO TABLE _et_knows_modules AS
SELECT 1 AS known
WHERE EXISTS (SELECT 1 FROM et_instructions WHERE module IS NOT NULL)
  OR EXISTS (SELECT 1 FROM et_layers WHERE module IS NOT NULL);

-- Inside these calls, what has no module of its own gets one name: inserted transposes, and the time between layers.
-- The module around a call changes with each way of partitioning, so it would not line up.
CREATE PERFETTO TABLE _et_calls_with_modules AS
SELECT DISTINCT instruction_id FROM et_layers WHERE module IS NOT NULL ORDER BY instruction_id;

CREATE PERFETTO TABLE _et_layer_owners AS
SELECT
  l.instruction_id, l.layer, l.method, l.output_bytes,
  coalesce(l.module, iif(known.instruction_id IS NULL, i.module, '(delegate)')) AS module
FROM et_layers AS l
CROSS JOIN et_instructions AS i ON i.id = l.instruction_id
LEFT JOIN _et_calls_with_modules AS known ON known.instruction_id = l.instruction_id
ORDER BY l.instruction_id, l.layer;

-- What a delegate returns is also the result of one of its layers, and counts only there.
CREATE PERFETTO VIEW _et_module_allocations AS
SELECT method, module, size_bytes
FROM et_tensors
WHERE producer_id IS NULL OR kind = 'scratch' OR producer_id NOT IN (SELECT instruction_id FROM et_layers)
UNION ALL SELECT method, module, output_bytes FROM _et_layer_owners;

-- Not rounded, since a figure adds many of these up. A profile counts as one run.
CREATE PERFETTO TABLE _et_compared_time AS
WITH sums AS MATERIALIZED (
  SELECT t.instruction_id, t.layer, coalesce(t.time_per_run, t.total_time) AS time, coalesce(' in ' || m.phase, '') AS in_phase
  FROM _et_work_medians AS t
  LEFT JOIN et_method_time AS m ON m.series = t.series
)
SELECT w.instruction_id, w.layer, w.method, w.operator, sums.time, sums.in_phase, et_module_label(CASE
  WHEN w.layer IS NOT NULL THEN l.module
  WHEN w.instruction_id IN (SELECT instruction_id FROM _et_split_calls)
    AND w.instruction_id IN (SELECT instruction_id FROM _et_calls_with_modules) THEN '(delegate)'
  ELSE w.module
END) AS module
FROM _et_work AS w
CROSS JOIN sums ON sums.instruction_id = w.instruction_id AND sums.layer IS w.layer
LEFT JOIN _et_layer_owners AS l ON l.instruction_id = w.instruction_id AND l.layer = w.layer;

CREATE PERFETTO VIEW _et_size_figures AS
WITH allocations AS NOT MATERIALIZED (
  SELECT method, coalesce(operator, '(' || kind || ')') AS maker, size_bytes
  FROM et_tensors
)
SELECT 'arena' AS section, method, 'mem_id ' || mem_id AS item, planned_bytes AS value FROM et_arenas
UNION ALL SELECT 'peak', method, 'mem_id ' || mem_id, peak_live_bytes FROM et_peak_usage
UNION ALL
-- One that the backend allocates is predicted, and is compared as a part of the RAM.
SELECT 'delegate workspace', method, backend, max(workspace_bytes)
FROM et_delegates
WHERE coalesce(allocated_bytes, 0) = 0 AND (workspace_bytes > 0 OR temp_bytes IS NOT NULL)
GROUP BY method, backend
UNION ALL SELECT 'file', NULL, 'total', sum(size_bytes) FROM et_file_parts
UNION ALL SELECT 'file part', NULL, part, sum(coalesce(external_bytes, size_bytes)) FROM et_file_parts GROUP BY part
UNION ALL
SELECT 'module weights', NULL, et_module_label(module), sum(size_bytes)
FROM et_weights
WHERE EXISTS (SELECT 1 FROM et_weights WHERE module IS NOT NULL)
GROUP BY module
UNION ALL SELECT 'operator memory', method, maker, sum(size_bytes) FROM allocations GROUP BY method, maker
UNION ALL
SELECT 'module memory', method, et_module_label(module), sum(size_bytes)
FROM _et_module_allocations
WHERE EXISTS (SELECT 1 FROM _et_knows_modules)
GROUP BY method, module;

CREATE PERFETTO VIEW _et_predicted_figures AS
WITH figures AS (
  SELECT 'ram' AS section, 'total' AS item, size_bytes AS value FROM et_totals WHERE part = 'ram_total'
  UNION ALL SELECT 'ram', 'peak, with loading', size_bytes FROM et_totals WHERE part = 'ram_load_peak'
  UNION ALL SELECT 'flash', 'total', size_bytes FROM et_totals WHERE part = 'flash_total'
  UNION ALL SELECT 'ram part', part, size_bytes FROM et_ram_parts
)
SELECT section, NULL AS method, item, value FROM figures WHERE EXISTS (SELECT 1 FROM et_assumptions);

CREATE PERFETTO FUNCTION _et_median_item(phase STRING)
RETURNS STRING AS
SELECT 'median' || coalesce(' in ' || $phase, '');

CREATE PERFETTO VIEW _et_time_figures AS
SELECT 'run time' AS section, method, _et_median_item(phase) AS item, time_per_run AS value
FROM et_method_time
UNION ALL SELECT 'first run time', method, 'first', duration FROM et_runs WHERE first_run
UNION ALL
SELECT 'operator time', i.method, i.operator || t.in_phase, sum(t.time)
FROM _et_compared_time AS t
CROSS JOIN et_instructions AS i ON i.id = t.instruction_id
GROUP BY i.method, i.operator, t.in_phase
UNION ALL
SELECT 'layer time', method, operator || in_phase, sum(time)
FROM _et_compared_time
WHERE layer IS NOT NULL
GROUP BY method, operator, in_phase
UNION ALL
SELECT 'module time', method, module || in_phase, sum(time)
FROM _et_compared_time
WHERE EXISTS (SELECT 1 FROM _et_knows_modules)
GROUP BY method, module, in_phase;

CREATE PERFETTO VIEW _et_device_figures AS
SELECT 'device time' AS section, device AS item, busy_time AS value FROM et_devices
UNION ALL SELECT 'operator device time', operator, sum(duration) FROM et_device_work GROUP BY operator
UNION ALL
SELECT 'module device time', et_module_label(module), sum(duration)
FROM et_device_work
WHERE EXISTS (SELECT 1 FROM _et_knows_modules)
GROUP BY module;

-- One row per figure. Times are medians per run, as in `et_work_time` and `et_method_time`.
CREATE PERFETTO TABLE et_figures(
  -- `ram`, `ram part`, `flash`, `arena`, `peak`, `delegate workspace`, `file`, `file part`, `module weights`,
  -- `operator memory`, `module memory`, `run time`, `first run time`, `operator time`, `layer time` or `module time`.
  -- In a profile those times are the CPU's. A GPU adds `device time`, which is how long it was busy, with
  -- `operator device time` and `module device time`.
  -- Layer time is by operator, and is a part of its backend's operator time.
  -- Operator and module memory is all that they allocate. A module's includes the results of its layers inside delegates.
  section STRING,
  -- The method.
  method STRING,
  -- The arena, part, operator or module. For a language model's times it ends in ` in prefill` or ` in decode`.
  item STRING,
  -- The figure.
  value LONG,
  -- `bytes`, or the trace's time unit.
  unit STRING
) AS
SELECT section, method, item, value, 'bytes' AS unit
FROM (SELECT * FROM _et_size_figures UNION ALL SELECT * FROM _et_predicted_figures)
WHERE value IS NOT NULL
UNION ALL
SELECT section, method, item, CAST(round(value) AS INTEGER), (SELECT time_unit FROM et_trace)
FROM _et_time_figures
UNION ALL
SELECT section, (SELECT method FROM et_methods), item, value, 'ns' FROM _et_device_figures;
