-- Kernels that findings recognise by their neighbours.

INCLUDE PERFETTO MODULE executorch.tensors;
INCLUDE PERFETTO MODULE executorch.trace;
INCLUDE PERFETTO MODULE executorch.weights;

-- Whether a backend or an int8 library does the work.
CREATE PERFETTO TABLE _et_accelerated AS
SELECT id AS instruction_id, method
FROM et_instructions
WHERE kind = 'delegate' OR (operator GLOB 'cortex_m::*' AND operator NOT GLOB '*quantize_per_*')
ORDER BY id;

-- The kernels that a rule may ask about, with their first computed argument and first result. Constants are not
-- computed. All of `et_tensor_uses` would cost far more.
CREATE PERFETTO TABLE _et_kernel_ends AS
WITH ends AS (
  SELECT
    i.id, i.method, i.step, i.operator, i.source,
    extract_arg(s.arg_set_id, 'et_operator.reads[0]') AS read_id,
    extract_arg(s.arg_set_id, 'et_operator.writes[0]') AS write_id
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  WHERE i.kind = 'kernel' AND (SELECT kind FROM et_trace) = 'plan' AND (
    i.operator GLOB '*quantize_per_*'
    OR i.operator IN (
      'aten::any.out', 'aten::copy_', 'aten::embedding.out', 'aten::eq.Scalar_out', 'aten::expand_copy.out',
      'aten::full_like.out', 'aten::logical_not.out', 'aten::mul.Scalar_out', 'aten::permute_copy.out',
      'aten::where.self_out'
    )
    OR i.method IN (SELECT method FROM _et_accelerated)
  )
)
SELECT e.*, r.producer_id AS previous_id, r.size_bytes AS read_bytes, w.size_bytes AS write_bytes
FROM ends AS e
LEFT JOIN _et_all_tensors AS r ON r.id = e.read_id
LEFT JOIN _et_all_tensors AS w ON w.id = e.write_id
ORDER BY e.id;

-- scaled_dot_product_attention is exported with a guard against rows that are masked whole:
--   where(logical_not(any(logical_not(eq(scores, -inf)))), full_like(softmax), softmax)
-- The last reader of the guard's condition is that `where`.
CREATE PERFETTO TABLE _et_attention_guards AS
SELECT
  test.method, test.source, flags.shape, flags.size_bytes AS score_count, test.id AS test_id, inner_not.id AS inner_not_id,
  reduction.id AS reduction_id, outer_not.id AS outer_not_id, outer_not.id + condition.last_step - outer_not.step AS where_id
FROM _et_kernel_ends AS outer_not
CROSS JOIN _et_kernel_ends AS reduction ON reduction.id = outer_not.previous_id
CROSS JOIN _et_kernel_ends AS inner_not ON inner_not.id = reduction.previous_id
CROSS JOIN _et_kernel_ends AS test ON test.id = inner_not.previous_id
CROSS JOIN et_tensors AS flags ON flags.id = test.write_id
CROSS JOIN et_tensors AS condition ON condition.id = outer_not.write_id
WHERE outer_not.operator = 'aten::logical_not.out' AND reduction.operator = 'aten::any.out'
  AND inner_not.operator = 'aten::logical_not.out' AND test.operator = 'aten::eq.Scalar_out';

-- The guard's kernels, and the scalings and idle copies that come with its two matmuls.
CREATE PERFETTO TABLE _et_attention_kernels AS
WITH idle_copies AS MATERIALIZED (
  SELECT c.id, c.previous_id, p.operator AS previous
  FROM _et_kernel_ends AS c
  CROSS JOIN _et_kernel_ends AS p ON p.id = c.previous_id
  WHERE c.operator = 'aten::expand_copy.out' AND c.read_bytes = c.write_bytes
    AND c.method IN (SELECT method FROM _et_attention_guards)
)
SELECT test_id AS instruction_id FROM _et_attention_guards
UNION SELECT inner_not_id FROM _et_attention_guards
UNION SELECT reduction_id FROM _et_attention_guards
UNION SELECT outer_not_id FROM _et_attention_guards
UNION SELECT where_id FROM _et_attention_guards
UNION
SELECT k.id
FROM _et_kernel_ends AS k
CROSS JOIN et_tensors AS t ON t.id = k.write_id
WHERE k.operator = 'aten::full_like.out' AND k.id + t.last_step - k.step IN (SELECT where_id FROM _et_attention_guards)
UNION SELECT id FROM idle_copies WHERE previous = 'aten::mul.Scalar_out' OR previous_id IN (SELECT where_id FROM _et_attention_guards)
UNION SELECT previous_id FROM idle_copies WHERE previous = 'aten::mul.Scalar_out';

-- `[1, 6, 1500, 1500]` gives `1500, 1500]`. Views of the scores differ only in the dimensions before those.
CREATE PERFETTO FUNCTION _et_last_two_dimensions(shape STRING)
RETURNS STRING AS
SELECT substr($shape, length(rtrim(rtrim(rtrim($shape, '0123456789]'), ', '), '0123456789')) + 1);

-- The sizes that attention's scores have as flags, and as floats of either width.
CREATE PERFETTO TABLE _et_score_sizes AS
WITH widths(bytes) AS (VALUES (1), (2), (4))
SELECT DISTINCT g.method, _et_last_two_dimensions(g.shape) AS dimensions, g.score_count * w.bytes AS size_bytes
FROM _et_attention_guards AS g, widths AS w;

-- Kernels that dequantize or transpose a weight, and so give the same result in every run. Folding a weight that
-- something else reads too would store it twice.
CREATE PERFETTO TABLE _et_weight_kernels AS
WITH dequantizing AS MATERIALIZED (
  SELECT id FROM _et_kernel_ends WHERE read_id IS NULL AND write_id IS NOT NULL AND operator GLOB '*::dequantize_per_*'
), transposing AS MATERIALIZED (
  SELECT id, read_id, previous_id FROM _et_kernel_ends WHERE operator = 'aten::permute_copy.out'
), read_as_stored AS MATERIALIZED (
  SELECT weight_id FROM et_weight_uses WHERE instruction_id NOT IN (SELECT id FROM transposing)
)
SELECT id AS instruction_id, 'dequantized_weights' AS rule FROM dequantizing
UNION ALL SELECT id, 'dequantized_weights' FROM transposing WHERE previous_id IN (SELECT id FROM dequantizing)
UNION ALL
SELECT id, 'transposed_weights'
FROM transposing
WHERE read_id IS NULL
  AND id IN (SELECT instruction_id FROM et_weight_uses WHERE weight_id NOT IN (SELECT weight_id FROM read_as_stored))
ORDER BY instruction_id;

-- The kernels of accelerated methods that no other rule explains. Those with one `break_id` lie between the same two
-- pieces of accelerated work, or in a float section after the last. No backend is expected to take a lookup or a
-- write to state.
CREATE PERFETTO TABLE _et_left_out AS
WITH placed AS (
  SELECT
    id,
    max(iif(id IN (SELECT instruction_id FROM _et_accelerated), id, NULL)) OVER (PARTITION BY method ORDER BY id) AS run_id,
    max(iif(id IN (SELECT instruction_id FROM _et_accelerated) OR operator GLOB '*::quantize_per_*', id, NULL))
      OVER (PARTITION BY method) AS last_id
  FROM et_instructions
  WHERE method IN (SELECT method FROM _et_accelerated)
)
SELECT
  k.id, k.method, k.step, k.operator, k.source, k.read_id, k.write_id, k.write_bytes,
  iif(p.id <= p.last_id, p.run_id, NULL) AS break_id,
  k.operator GLOB '*quantize_per_*' AS converts
FROM placed AS p
CROSS JOIN _et_kernel_ends AS k ON k.id = p.id
WHERE p.id IS NOT p.run_id
  AND k.id NOT IN (SELECT instruction_id FROM _et_attention_kernels UNION ALL SELECT instruction_id FROM _et_weight_kernels)
  AND k.operator NOT GLOB 'executorch_prim::*' AND k.operator NOT GLOB 'llama::*' AND k.operator NOT GLOB '*::embedding*'
  AND k.operator NOT GLOB 'aten::index_put*' AND k.operator != 'aten::copy_'
ORDER BY k.id;

-- Each with the operator to blame. Conversions in a graph break are there for the largest other kernel in it:
--   operator                          blamed                in_float
--   cortex_m::dequantize_per_tensor   aten::avg_pool2d.out  1
--   aten::avg_pool2d.out              aten::avg_pool2d.out  1
CREATE PERFETTO TABLE _et_fallback_kernels AS
WITH blamed AS (
  SELECT
    *,
    first_value(operator) OVER largest AS break_operator,
    first_value(source) OVER largest AS break_source,
    break_id IS NOT NULL AND max(converts) OVER (PARTITION BY break_id) AS in_float
  FROM _et_left_out
  WINDOW largest AS (PARTITION BY break_id ORDER BY converts, operator GLOB '*_copy.*', write_bytes DESC, id)
)
SELECT
  id, method, step, break_id, read_id, write_id, write_bytes, in_float,
  iif(converts, break_operator, operator) AS blamed,
  iif(converts, break_source, source) AS source
FROM blamed
WHERE NOT converts OR (break_id IS NOT NULL AND break_operator NOT GLOB '*quantize_per_*')
ORDER BY id;

-- The methods that were exported for training. Such a method has a constant one that says where its gradients are.
CREATE PERFETTO TABLE _et_training_methods AS
SELECT substr(extract_arg(arg_set_id, 'et_method.name'), length('__et_training_gradients_index_') + 1) AS method
FROM slice
WHERE category = 'et_method' AND extract_arg(arg_set_id, 'et_method.name') GLOB '__et_training_gradients_index_*';
