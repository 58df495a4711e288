-- The figures that `diff` compares.

INCLUDE PERFETTO MODULE executorch.calls;
INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.tensors;

-- A method's first run is left out when it has others. A profile counts as one run.
CREATE PERFETTO TABLE _et_compared_runs AS
SELECT run, method, duration, count() OVER (PARTITION BY method) AS runs
FROM et_runs
WHERE NOT first_run OR method NOT IN (SELECT method FROM et_runs WHERE NOT first_run)
ORDER BY run;

CREATE PERFETTO TABLE _et_compared_time AS
SELECT i.method, i.operator, _et_module_label(i.module) AS module, 1.0 * sum(c.duration) / coalesce(r.runs, 1) AS time
FROM et_calls AS c
CROSS JOIN et_instructions AS i ON i.id = c.instruction_id
LEFT JOIN _et_compared_runs AS r ON r.run = c.run
WHERE c.run IS NULL OR r.run IS NOT NULL
GROUP BY c.instruction_id;

CREATE PERFETTO VIEW _et_size_figures AS
WITH allocations AS NOT MATERIALIZED (
  SELECT method, coalesce(operator, '(' || kind || ')') AS maker, _et_module_label(module) AS owner, size_bytes
  FROM et_tensors
)
SELECT 'arena' AS section, method, 'mem_id ' || mem_id AS item, planned_bytes AS value FROM et_arenas
UNION ALL SELECT 'peak', method, 'mem_id ' || mem_id, peak_live_bytes FROM et_peak_usage
UNION ALL
-- A workspace is predicted, and is compared as a part of the RAM.
SELECT 'delegate scratch', method, backend, max(scratch_bytes)
FROM et_delegates
WHERE coalesce(workspace_bytes, 0) = 0 AND (scratch_bytes > 0 OR temp_bytes IS NOT NULL)
GROUP BY method, backend
UNION ALL SELECT 'file', NULL, 'total', sum(size_bytes) FROM et_file_parts
UNION ALL SELECT 'file part', NULL, part, sum(coalesce(external_bytes, size_bytes)) FROM et_file_parts GROUP BY part
UNION ALL SELECT 'operator memory', method, maker, sum(size_bytes) FROM allocations GROUP BY method, maker
UNION ALL
SELECT 'module memory', method, owner, sum(size_bytes)
FROM allocations
WHERE EXISTS (SELECT 1 FROM et_instructions WHERE module IS NOT NULL)
GROUP BY method, owner;

CREATE PERFETTO VIEW _et_predicted_figures AS
WITH figures AS (
  SELECT 'ram' AS section, 'total' AS item, size_bytes AS value FROM et_totals WHERE part = 'ram_total'
  UNION ALL SELECT 'ram', 'peak, with loading', size_bytes FROM et_totals WHERE part = 'ram_load_peak'
  UNION ALL SELECT 'flash', 'total', size_bytes FROM et_totals WHERE part = 'flash_total'
  UNION ALL SELECT 'ram part', part, size_bytes FROM et_ram_parts
)
SELECT section, NULL AS method, item, value FROM figures WHERE EXISTS (SELECT 1 FROM et_assumptions);

CREATE PERFETTO VIEW _et_time_figures AS
SELECT 'run time' AS section, method, 'mean' AS item, avg(duration) AS value FROM _et_compared_runs GROUP BY method
UNION ALL SELECT 'operator time', method, operator, sum(time) FROM _et_compared_time GROUP BY method, operator
UNION ALL
SELECT 'module time', method, module, sum(time)
FROM _et_compared_time
WHERE EXISTS (SELECT 1 FROM et_instructions WHERE module IS NOT NULL)
GROUP BY method, module;

-- One row per figure. Times are the mean per run, without a method's first run when it has others.
CREATE PERFETTO TABLE et_figures(
  -- `ram`, `ram part`, `flash`, `arena`, `peak`, `delegate scratch`, `file`, `file part`, `operator memory`,
  -- `module memory`, `run time`, `operator time` or `module time`.
  -- Operator and module memory is all that they allocate.
  section STRING,
  -- The method.
  method STRING,
  -- The arena, part, operator or module.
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
FROM _et_time_figures;
