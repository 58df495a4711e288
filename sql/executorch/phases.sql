-- Tells a language model's prefill runs from its decode runs. `--runs` leaves none out here, so a run keeps its phase.
-- @needs runs peak_tensors

INCLUDE PERFETTO MODULE executorch.instructions;
INCLUDE PERFETTO MODULE executorch.selection;
INCLUDE PERFETTO MODULE executorch.trace;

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

-- Below this, a ratio of two times is noise. XNNPACK reports whole microseconds.
CREATE PERFETTO TABLE _et_resolution AS
SELECT iif(time_unit = 'ns', 1000.0, 1.0) AS tick FROM et_trace;

-- A method that has a cache's operators, or that keeps state and either takes a varying number of integers or is in a
-- program with a language model's constants.
CREATE PERFETTO TABLE _et_language_models AS
WITH tensors AS (
  SELECT
    extract_arg(arg_set_id, 'et_tensor.method') AS method, extract_arg(arg_set_id, 'et_tensor.kind') AS kind,
    extract_arg(arg_set_id, 'et_tensor.dynamic') AND extract_arg(arg_set_id, 'et_tensor.dtype') IN ('int32', 'int64') AS varies
  FROM slice
  WHERE category = 'et_tensor' AND EXISTS (SELECT 1 FROM _et_all_runs)
    AND extract_arg(arg_set_id, 'et_tensor.kind') IN ('state', 'input')
), constants AS (
  SELECT 1 FROM slice
  WHERE category = 'et_method'
    AND extract_arg(arg_set_id, 'et_method.name') IN ('get_max_context_len', 'get_max_seq_len', 'use_kv_cache')
)
SELECT method FROM tensors
GROUP BY method
HAVING max(kind = 'state') AND (max(kind = 'input' AND varies) OR EXISTS (SELECT 1 FROM constants))
UNION
SELECT method FROM et_instructions
WHERE EXISTS (SELECT 1 FROM _et_all_runs) AND (operator GLOB '*update_cache*' OR operator GLOB '*sdpa_with_kv_cache*');

CREATE PERFETTO TABLE _et_unclassed_runs AS
SELECT id, run, method
FROM _et_all_runs
WHERE method IN (SELECT method FROM _et_language_models)
  AND method NOT IN (SELECT method FROM _et_all_runs WHERE extract_arg(arg_set_id, 'et_run.phase') IS NOT NULL)
ORDER BY id;

-- Their kernel calls and backend events. A call that has events is left out, so that one stall slows only one row.
CREATE PERFETTO TABLE _et_unclassed_work AS
WITH calls AS MATERIALIZED (
  SELECT s.id, r.run, r.method, extract_arg(s.arg_set_id, 'et_call.operator_id') AS instruction_id, s.dur
  FROM slice AS s
  CROSS JOIN _et_unclassed_runs AS r ON r.id = s.parent_id
  WHERE s.category = 'et_call' AND EXISTS (SELECT 1 FROM _et_unclassed_runs)
), events AS MATERIALIZED (
  SELECT c.run, c.method, c.instruction_id, coalesce(extract_arg(s.arg_set_id, 'et_backend_event.layer'), s.name) AS part, s.dur
  FROM slice AS s
  CROSS JOIN calls AS c ON c.id = s.parent_id
  WHERE s.category = 'et_backend_event' AND EXISTS (SELECT 1 FROM _et_unclassed_runs)
), work AS (
  SELECT run, method, instruction_id, NULL AS part, dur FROM calls WHERE instruction_id NOT IN (SELECT instruction_id FROM events)
  UNION ALL SELECT * FROM events
)
SELECT run, method, instruction_id, part, avg(dur) + (SELECT tick / 2 FROM _et_resolution) AS time
FROM work
GROUP BY instruction_id, part, run;

-- The quickest runs are decodes, if any are. A mean of logarithms finds them, since a stall hardly moves it.
CREATE PERFETTO TABLE _et_quick_runs AS
WITH levels AS (
  SELECT run, avg(ln(time)) AS level, min(avg(ln(time))) OVER (PARTITION BY method) AS least FROM _et_unclassed_work GROUP BY run
)
SELECT run FROM levels WHERE level <= least + ln(1.5) ORDER BY run;

-- In a prefill, the work that depends on the length takes several times as long as in those. A stall slows only one
-- place. A slow core slows all of them, and that pace is allowed for, up to threefold.
CREATE PERFETTO TABLE _et_inferred_prefills AS
WITH usual AS MATERIALIZED (
  SELECT instruction_id, part, percentile(time, 50) AS time
  FROM _et_unclassed_work
  WHERE run IN (SELECT run FROM _et_quick_runs)
  GROUP BY instruction_id, part
), ratios AS MATERIALIZED (
  SELECT w.run, w.method, w.time / u.time AS ratio, u.time >= 5 * t.tick AS is_measurable
  FROM _et_unclassed_work AS w
  CROSS JOIN usual AS u ON u.instruction_id = w.instruction_id AND u.part IS w.part
  CROSS JOIN _et_resolution AS t
), paces AS MATERIALIZED (
  SELECT run, max(1, min(3, iif(count() < 20, min(ratio), percentile(ratio, 10)))) AS pace
  FROM ratios
  WHERE is_measurable
  GROUP BY run
  HAVING count() >= 3
)
SELECT w.run, w.method
FROM ratios AS w
LEFT JOIN paces AS p ON p.run = w.run
GROUP BY w.run
HAVING sum(w.ratio >= 2.5 * coalesce(p.pace, 1)) >= max(2, 0.15 * count())
ORDER BY w.run;

-- Runs that all look alike may be of either phase, and get none.
CREATE PERFETTO TABLE _et_phases AS
SELECT
  run, extract_arg(arg_set_id, 'et_run.phase') AS phase, extract_arg(arg_set_id, 'et_run.phase_basis') AS basis
FROM _et_all_runs
WHERE extract_arg(arg_set_id, 'et_run.phase') IN ('prefill', 'decode')
UNION ALL
SELECT run, iif(run IN (SELECT run FROM _et_inferred_prefills), 'prefill', 'decode'), 'times'
FROM _et_unclassed_runs
WHERE method IN (SELECT method FROM _et_inferred_prefills)
  AND method IN (SELECT method FROM _et_unclassed_runs WHERE run NOT IN (SELECT run FROM _et_inferred_prefills))
ORDER BY run;
