-- What was recognised in each method's graph. The message Pattern in et_perfetto.proto explains the columns.
-- @needs patterns

INCLUDE PERFETTO MODULE executorch.work;

CREATE PERFETTO TABLE _et_patterns AS
SELECT
  s.id,
  extract_arg(s.arg_set_id, 'et_pattern.method') AS method,
  extract_arg(s.arg_set_id, 'et_pattern.kind') AS kind,
  extract_arg(s.arg_set_id, 'et_pattern.written_bytes') AS written_bytes,
  extract_arg(s.arg_set_id, 'et_pattern.subject') AS subject,
  extract_arg(s.arg_set_id, 'et_pattern.score_shape') AS score_shape,
  extract_arg(s.arg_set_id, 'et_pattern.graph_breaks') AS graph_breaks,
  extract_arg(s.arg_set_id, 'et_pattern.in_float') AS in_float,
  extract_arg(s.arg_set_id, 'et_pattern.reason') AS reason,
  extract_arg(s.arg_set_id, 'et_pattern.remedy') AS remedy,
  largest.source,
  s.arg_set_id
FROM slice AS s
LEFT JOIN et_instructions AS largest ON largest.id = extract_arg(s.arg_set_id, 'et_pattern.largest_operator_id')
WHERE s.category = 'et_pattern' AND _et_is_selected!(extract_arg(s.arg_set_id, 'et_pattern.method'))
ORDER BY s.id;

CREATE PERFETTO TABLE _et_pattern_lists AS
SELECT p.id AS pattern_id, p.method, p.kind, p.subject, a.flat_key AS field, a.int_value AS value
FROM _et_patterns AS p
CROSS JOIN args AS a ON a.arg_set_id = p.arg_set_id;

CREATE PERFETTO VIEW _et_pattern_instructions AS
SELECT pattern_id, kind, value AS instruction_id FROM _et_pattern_lists WHERE field = 'et_pattern.operator_ids';

-- The kernel calls that XNNPACK left out of a method, for a reason that the file shows.
CREATE PERFETTO TABLE et_refusals(
  -- The call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The method.
  method STRING,
  -- The step.
  step LONG,
  -- The operator.
  operator STRING,
  -- Like `XNNPACK takes no int64`.
  reason STRING,
  -- What would change that, if we know.
  remedy STRING
) AS
SELECT i.id AS instruction_id, i.method, i.step, i.operator, p.reason, p.remedy
FROM _et_pattern_instructions AS m
CROSS JOIN _et_patterns AS p ON p.id = m.pattern_id
CROSS JOIN et_instructions AS i ON i.id = m.instruction_id
WHERE p.reason IS NOT NULL AND i.operator = p.subject
ORDER BY i.id;

CREATE PERFETTO INDEX _et_refusals_by_step ON et_refusals(method, step);

CREATE PERFETTO VIEW _et_cpu_delegates AS
SELECT instruction_id FROM _et_pattern_instructions WHERE kind = 'cpu_delegate';

CREATE PERFETTO TABLE _et_explained_tensors AS
SELECT value AS tensor_id, kind AS rule, pattern_id
FROM _et_pattern_lists
WHERE field = 'et_pattern.tensor_ids';

CREATE PERFETTO VIEW _et_score_sizes AS
SELECT method, value AS size_bytes FROM _et_pattern_lists WHERE field = 'et_pattern.score_sizes';

-- What each pattern takes in a run. Beside max(), a bare column comes from the row that has the maximum.
CREATE PERFETTO TABLE _et_pattern_times AS
SELECT
  p.id AS pattern_id, p.method, p.kind, p.written_bytes, sum(t.time_per_run) AS time,
  max(iif(i.operator = p.subject, t.time_per_run, -1)) AS slowest_time, i.source AS slowest_source
FROM _et_pattern_instructions AS m
CROSS JOIN et_instruction_time AS t ON t.instruction_id = m.instruction_id AND t.is_main_phase
CROSS JOIN et_instructions AS i ON i.id = m.instruction_id
CROSS JOIN _et_patterns AS p ON p.id = m.pattern_id
GROUP BY p.id;

-- The methods that were exported for training. Such a method has a constant one that says where its gradients are.
CREATE PERFETTO TABLE _et_training_methods AS
SELECT substr(extract_arg(arg_set_id, 'et_method.name'), length('__et_training_gradients_index_') + 1) AS method
FROM slice
WHERE category = 'et_method' AND extract_arg(arg_set_id, 'et_method.name') GLOB '__et_training_gradients_index_*';
