-- Rules about language models. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.context;
INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.weights;

CREATE PERFETTO VIEW _et_finding_full_logits AS
SELECT
  c.method, c.buffer_id, 'ram' AS resource, c.size_bytes, NULL AS time,
  min(c.saving, sum(t.size_bytes - t.size_bytes / json_extract(t.shape, '$[1]'))) AS saving,
  'The method returns the logits of every position: ' || t.dtype || t.shape AS finding,
  'Return the last position''s logits, which are all that generating reads: slice before the output layer, '
    || 'or turn off generate_full_logits' AS advice
FROM _et_claims AS c
CROSS JOIN _et_explained_tensors AS e ON e.pattern_id = c.pattern_id
CROSS JOIN et_tensors AS t ON t.id = e.tensor_id
WHERE c.rule = 'full_logits'
GROUP BY c.pattern_id, c.buffer_id;

-- In int8, each head's row also has a float scale and an int8 zero point. Methods that share a cache get one row.
CREATE PERFETTO VIEW _et_finding_float_cache AS
SELECT
  p.method, p.buffer_id, 'ram' AS resource, sum(p.counted_bytes) AS size_bytes, NULL AS time,
  sum(p.counted_bytes * 3 / 4 - p.counted_bytes * 5 / 4 / json_extract(p.shape, '$[3]')) AS saving,
  'The KV cache is float32' AS finding,
  'Quantize it to int8 with export_llm''s quantize_kv_cache and use_sdpa_with_kv_cache, and check the accuracy. '
    || 'It also shrinks in proportion to the context' AS advice
FROM _et_explained_tensors AS e
CROSS JOIN _et_at_peak AS p ON p.id = e.tensor_id
CROSS JOIN _et_buffer_wholes AS w ON w.buffer_id = p.buffer_id
WHERE e.rule = 'float_cache' AND (w.method, w.mem_id) IN (SELECT method, mem_id FROM et_ram WHERE is_counted AND part = 'arena')
GROUP BY p.buffer_id;

-- The tables that only lookups read, by the kind of those. XNNPACKQuantizer leaves them as they are.
-- In 4 bits, each group of 32 values takes 16 bytes and a float scale.
CREATE PERFETTO TABLE _et_embedding_tables AS
WITH lookups AS MATERIALIZED (
  SELECT instruction_id AS id, kind FROM _et_pattern_instructions WHERE kind IN ('embedding_lookup', 'int8_lookup')
), tables AS (
  SELECT
    w.size_bytes, w.shape, w.dtype, i.source, l.kind, json_extract(w.shape, '$[0]') AS row_count,
    json_extract(w.shape, '$[1]') AS width
  FROM et_weight_uses AS u
  CROSS JOIN et_weights AS w ON w.id = u.weight_id
  CROSS JOIN et_instructions AS i ON i.id = u.instruction_id
  LEFT JOIN lookups AS l ON l.id = i.id
  WHERE w.dtype IN ('float32', 'float16', 'bfloat16', 'int8')
  GROUP BY w.id
  HAVING count(l.id) = count()
)
SELECT
  kind, sum(size_bytes) AS size_bytes, max(size_bytes) AS largest_bytes, dtype, shape || _et_at_line(source) AS largest,
  sum(row_count * (width + 4)) AS int8_bytes, iif(sum(width % 32) = 0, sum(row_count * width / 32 * 20), NULL) AS int4_bytes
FROM tables
WHERE iif(kind = 'int8_lookup', dtype = 'int8' AND width % 32 = 0, dtype != 'int8')
GROUP BY kind;

CREATE PERFETTO VIEW _et_finding_float_embedding AS
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, size_bytes - int8_bytes AS saving,
  'Embedding tables are ' || dtype || '; the largest is ' || largest AS finding,
  'Quantize them to int8 with torchao''s IntxWeightOnlyConfig'
    || coalesce(' (4 bits in groups of 32 take ' || _et_size(int8_bytes - int4_bytes) || ' less again)', '')
    || ', export with do_quant_fusion_and_const_prop=True, and check the accuracy' AS advice
FROM _et_embedding_tables
WHERE kind = 'embedding_lookup';

CREATE PERFETTO VIEW _et_finding_int8_embedding AS
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, int8_bytes - int4_bytes AS saving,
  'Embedding tables are int8; the largest is ' || largest AS finding,
  'Quantize them to 4 bits with IntxWeightOnlyConfig(torch.int4, PerGroup(32)), and check the accuracy' AS advice
FROM _et_embedding_tables
WHERE kind = 'int8_lookup';

-- Kernels can share a float table. Only torchao's share a quantized one, and they pack it anew, so nothing is promised.
CREATE PERFETTO VIEW _et_finding_tied_table AS
WITH pairs AS (
  SELECT t.shape, t.size_bytes, f.shape AS filter_shape, t.dtype = 'float32' AND f.dtype = 'float32' AS is_float
  FROM et_weights AS f
  CROSS JOIN et_weights AS t ON t.id = f.copy_of
  GROUP BY t.id
)
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, iif(is_float, size_bytes, NULL) AS saving,
  'The tied table ' || filter_shape || ' is stored twice: for the lookup, and for the output layer in the delegate' AS finding,
  iif(
    is_float,
    'Write the output layer as torch.mm(table, hidden.T).T, which stays outside and reads the lookup''s table. '
      || 'That layer is then slower, even with the optimized kernels',
    'On Arm, export_llm''s use_shared_embedding stores it once, for torchao''s kernels'
  ) AS advice
FROM pairs;
