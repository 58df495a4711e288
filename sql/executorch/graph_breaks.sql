-- Where a partitioner left operators between two delegates.
-- @needs graph_breaks

INCLUDE PERFETTO MODULE executorch.tensors;
INCLUDE PERFETTO MODULE executorch.work;

-- Each kernel between two delegate calls. The call before it names its stretch, and that of its first piece its break.
-- What `optimize` added breaks nothing.
CREATE PERFETTO TABLE _et_break_kernels AS
WITH placed AS MATERIALIZED (
  SELECT
    id, first_piece_id, is_added, kind, method, step, operator, module, source, slice_id,
    max(iif(kind = 'delegate', id, NULL)) OVER (PARTITION BY method ORDER BY id) AS stretch_id,
    max(iif(kind = 'delegate', id, NULL)) OVER (PARTITION BY method) AS last_call
  FROM et_instructions
  WHERE method IN (SELECT method FROM et_instructions WHERE kind = 'delegate')
)
SELECT
  k.id AS instruction_id, k.stretch_id, f.stretch_id AS break_id, k.id = f.id AS is_first_piece, k.method, f.step, k.operator,
  k.module, k.source, k.slice_id, k.step AS own_step
FROM placed AS k
CROSS JOIN placed AS f ON f.id = k.first_piece_id
WHERE k.kind = 'kernel' AND NOT k.is_added AND f.stretch_id < f.last_call
ORDER BY k.id;

-- Their tensors. et_tensor_uses has them too, but costs every program its time, with breaks or without.
CREATE PERFETTO TABLE _et_break_uses AS
SELECT
  k.instruction_id, k.break_id, k.stretch_id, t.id AS tensor_id, t.size_bytes, t.producer_id,
  a.flat_key = 'et_operator.writes' AS is_write, extract_arg(t.arg_set_id, 'et_tensor.last_step') AS last_step
FROM _et_break_kernels AS k
CROSS JOIN slice AS s ON s.id = k.slice_id
CROSS JOIN args AS a ON a.arg_set_id = s.arg_set_id
CROSS JOIN _et_all_tensors AS t ON t.id = a.int_value
WHERE +a.flat_key IN ('et_operator.reads', 'et_operator.writes')
ORDER BY k.instruction_id;

-- What a break's kernels read from outside it, and what they make for others.
CREATE PERFETTO TABLE _et_break_boundaries AS
WITH spans AS (
  SELECT stretch_id, min(instruction_id) AS first_id, max(own_step) AS last_step FROM _et_break_kernels GROUP BY stretch_id
), crossing AS (
  SELECT DISTINCT u.break_id, u.tensor_id, u.size_bytes
  FROM _et_break_uses AS u
  CROSS JOIN spans AS s ON s.stretch_id = u.stretch_id
  WHERE coalesce(u.producer_id, -1) < s.first_id OR u.last_step > s.last_step
)
SELECT break_id, sum(size_bytes) AS boundary_bytes FROM crossing GROUP BY break_id ORDER BY break_id;

-- A break is shown at its slowest kernel or, without a dump, at the one that writes the most.
CREATE PERFETTO TABLE _et_break_places AS
WITH written AS (
  SELECT k.instruction_id, k.break_id, k.module, k.source, sum(u.is_write * u.size_bytes) AS size_bytes
  FROM _et_break_kernels AS k
  LEFT JOIN _et_break_uses AS u ON u.instruction_id = k.instruction_id
  GROUP BY k.instruction_id
), ranked AS (
  SELECT w.*, row_number() OVER (
    PARTITION BY w.break_id ORDER BY w.source IS NULL, r.time_per_run DESC, w.size_bytes DESC, w.instruction_id
  ) AS position
  FROM written AS w
  LEFT JOIN et_instruction_time AS r ON r.instruction_id = w.instruction_id AND r.is_main_phase
)
SELECT break_id, module, source FROM ranked WHERE position = 1 ORDER BY break_id;

-- One row per run of kernels between two delegate calls. Kernels before the first call or after the last are no break.
-- A break that `optimize` repeats for each piece is added up at the first.
CREATE PERFETTO TABLE et_graph_breaks(
  -- The method.
  method STRING,
  -- The step of its first kernel.
  first_step LONG,
  -- The step of its last.
  last_step LONG,
  -- Their operators, each once, with commas between.
  operators STRING,
  -- The tensors that its kernels read from outside it or leave for later. Constants do not count. Needs the program.
  boundary_bytes LONG,
  -- Its time in all runs. Needs a dump.
  total_time LONG,
  -- The module of its slowest kernel or, without a dump, of the one that writes the most.
  module STRING,
  -- That kernel's source line.
  source STRING,
  -- How many kernels it has.
  kernels LONG,
  -- As in `et_work_time`.
  time_per_run LONG,
  -- As in `et_work_time`.
  first_run_time LONG,
  -- As in `et_work_time`.
  spread_time LONG,
  -- For a language model, the phase that its times per run are of: the decode, if there is one.
  phase STRING
) AS
WITH times AS MATERIALIZED (
  SELECT
    instruction_id, sum(total_time) AS total_time, sum(iif(is_main_phase, time_per_run, NULL)) AS time_per_run,
    sum(iif(is_main_phase, first_run_time, NULL)) AS first_run_time, sum(iif(is_main_phase, spread_time, NULL)) AS spread_time,
    max(iif(is_main_phase, phase, NULL)) AS phase
  FROM et_work_time
  GROUP BY instruction_id
), breaks AS (
  SELECT
    k.break_id, k.method, min(k.step) AS first_step, max(k.step) AS last_step, sum(k.is_first_piece) AS kernels,
    replace(group_concat(DISTINCT k.operator), ',', ', ') AS operators,
    sum(t.total_time) AS total_time, sum(t.time_per_run) AS time_per_run, sum(t.first_run_time) AS first_run_time,
    sum(t.spread_time) AS spread_time, max(t.phase) AS phase
  FROM _et_break_kernels AS k
  LEFT JOIN times AS t ON t.instruction_id = k.instruction_id
  GROUP BY k.break_id
)
SELECT
  b.method, b.first_step, b.last_step, b.operators,
  coalesce(c.boundary_bytes, iif(EXISTS (SELECT 1 FROM _et_all_tensors), 0, NULL)) AS boundary_bytes,
  b.total_time, p.module, p.source, b.kernels, b.time_per_run, b.first_run_time, b.spread_time, b.phase
FROM breaks AS b
LEFT JOIN _et_break_boundaries AS c ON c.break_id = b.break_id
CROSS JOIN _et_break_places AS p ON p.break_id = b.break_id
ORDER BY b.break_id;
