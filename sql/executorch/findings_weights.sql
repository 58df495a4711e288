-- Rules about weights, and the file that holds them. `executorch.findings` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.weights;

-- The filters of XNNPACK's layers, each once. A bias has one dimension.
CREATE PERFETTO TABLE _et_filters AS
SELECT
  w.id, w.size_bytes, l.module, l.source, l.operator,
  w.dtype = 'float32' AND l.input_dtype = 'float32' AS is_float, w.dtype GLOB 'q*' AS is_quantized
FROM et_weight_uses AS u
CROSS JOIN et_weights AS w ON w.id = u.weight_id
CROSS JOIN et_delegates AS d ON d.instruction_id = u.instruction_id
CROSS JOIN et_layers AS l ON l.instruction_id = u.instruction_id AND l.layer = u.layer
WHERE d.backend = 'XnnpackBackend' AND json_array_length(w.shape) > 1 AND (l.operator = 'fully_connected' OR l.operator GLOB '*convolution')
GROUP BY w.id;

-- A float filter is packed into RAM at its size in the file. It counts as flash only where the RAM is too large to notice.
CREATE PERFETTO TABLE _et_float_filters AS
SELECT
  sum(size_bytes) AS size_bytes, count() AS layers, max(size_bytes) AS largest_bytes,
  operator || coalesce(' in ' || nullif(module, ''), '') || _et_at_line(source) AS largest,
  iif(_et_bytes_matter(sum(size_bytes), (SELECT size_bytes FROM et_totals WHERE part = 'ram_total')), 'ram', 'flash') AS resource,
  EXISTS (SELECT 1 FROM _et_filters WHERE is_quantized) AS has_quantized
FROM _et_filters
WHERE is_float;

CREATE PERFETTO VIEW _et_finding_float_weights AS
SELECT
  NULL AS method, NULL AS buffer_id, resource, size_bytes, NULL AS time, size_bytes * 3 / 4 AS saving,
  'XNNPACK holds the float32 weights of ' || _et_count_of(layers, 'layer') || ' in RAM, and the file holds them too' AS finding,
  'Quantize them to int8 with XNNPACKQuantizer, which shrinks both, and check the accuracy' AS advice
FROM _et_float_filters
WHERE layers > 0 AND NOT has_quantized;

CREATE PERFETTO VIEW _et_finding_float_layers AS
SELECT
  NULL AS method, NULL AS buffer_id, resource, size_bytes, NULL AS time, size_bytes * 3 / 4 AS saving,
  _et_count_of(layers, 'layer') || ' of a quantized model stayed float32; the largest is ' || largest AS finding,
  'Have the quantizer''s configuration cover them, and check the accuracy; the layers report lists them' AS advice
FROM _et_float_filters
WHERE layers > 0 AND has_quantized;

-- Float tables that only `embedding` reads. XNNPACKQuantizer leaves them as they are. A lookup of fixed rows
-- does not count, since the advice would fold it into a float constant again.
CREATE PERFETTO VIEW _et_finding_float_embedding AS
WITH lookups AS MATERIALIZED (
  SELECT instruction_id AS id FROM _et_pattern_instructions WHERE kind = 'embedding_lookup'
), tables AS (
  SELECT w.size_bytes, w.shape, i.source
  FROM et_weight_uses AS u
  CROSS JOIN et_weights AS w ON w.id = u.weight_id
  CROSS JOIN et_instructions AS i ON i.id = u.instruction_id
  WHERE w.dtype = 'float32'
  GROUP BY w.id
  HAVING sum(i.id NOT IN (SELECT id FROM lookups)) = 0
), total AS (
  SELECT sum(size_bytes) AS size_bytes, max(size_bytes) AS largest_bytes, shape, source FROM tables
)
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, size_bytes * 3 / 4 AS saving,
  'Embedding tables are float32; the largest is ' || shape || _et_at_line(source) AS finding,
  'Quantize them to int8 with torchao''s IntxWeightOnlyConfig, export with do_quant_fusion_and_const_prop=True, '
    || 'and check the accuracy' AS advice
FROM total
WHERE size_bytes > 0;

-- What each pattern costs, in the arena and in time.
CREATE PERFETTO VIEW _et_pattern_costs AS
SELECT rule, method, buffer_id, 'ram' AS resource, size_bytes, NULL AS time, saving
FROM _et_claims
UNION ALL
SELECT kind, method, NULL, 'time', written_bytes, time, time FROM _et_pattern_times;

CREATE PERFETTO VIEW _et_finding_dequantized_weights AS
SELECT
  method, buffer_id, resource, size_bytes, time, saving,
  'Weights are dequantized into the arena on every run, and their layers compute in float' AS finding,
  'Lower those layers to int8 kernels, with the backend that they were quantized for, such as XNNPACK or Cortex-M' AS advice
FROM _et_pattern_costs
WHERE rule = 'dequantized_weights';

CREATE PERFETTO VIEW _et_finding_transposed_weights AS
SELECT
  method, buffer_id, resource, size_bytes, time, saving,
  'Weights are transposed into the arena on every run' AS finding,
  'Run constant_prop_pass on the edge program just before to_executorch' AS advice
FROM _et_pattern_costs
WHERE rule = 'transposed_weights';

CREATE PERFETTO VIEW _et_finding_unused_constants AS
WITH unused AS (
  SELECT sum(size_bytes) AS size_bytes, count() AS constants FROM et_weights WHERE is_unused AND part = 'constant'
)
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, size_bytes AS saving,
  'The file has ' || _et_count_of(constants, 'constant') || ' that nothing uses' AS finding,
  'Run et-perfetto optimize on the file, or constant_prop_pass just before to_executorch; both drop them' AS advice
FROM unused
WHERE constants > 0;

-- What the loader copies to the heap, for good and while loading, if that is a MiB or more.
CREATE PERFETTO VIEW _et_finding_file_loader AS
WITH copies AS (
  SELECT
    coalesce((SELECT sum(size_bytes) FROM et_ram_parts WHERE part IN ('file_copy', 'locked_pages')), 0) AS kept_bytes,
    (SELECT loader_bytes FROM _et_ram_peak) AS passing_bytes,
    loader
  FROM et_assumptions
  WHERE loader != 'mmap' AND target != 'cortex-m'
)
SELECT
  NULL AS method, NULL AS buffer_id, 'ram' AS resource, kept_bytes + passing_bytes AS size_bytes, NULL AS time,
  kept_bytes + passing_bytes AS saving,
  CASE
    WHEN loader = 'mlock' THEN 'The file''s pages are locked in RAM'
    WHEN passing_bytes > kept_bytes THEN 'While loading, weights are on the heap twice: as read, and as packed'
    ELSE 'The file''s contents are copied to the heap, and stay there'
  END AS finding,
  'Load with MmapDataLoader and NoMlock, so that they are pages that the system can drop; --assume loader=mmap shows the result'
    AS advice
FROM copies
WHERE kept_bytes + passing_bytes >= 1 << 20;

CREATE PERFETTO VIEW _et_finding_stack_traces AS
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, size_bytes AS saving,
  'The file holds stack traces' AS finding,
  'Export the release with emit_stacktrace=False' AS advice
FROM et_file_parts
WHERE part = 'debug_info';

-- Some padding is within segments, and stays, so no saving is promised.
CREATE PERFETTO VIEW _et_finding_padding AS
SELECT
  NULL AS method, NULL AS buffer_id, 'flash' AS resource, size_bytes, NULL AS time, NULL AS saving,
  'The file is padded for alignment' AS finding,
  'Lower segment_alignment in ExecutorchBackendConfig' AS advice
FROM et_file_parts
WHERE part = 'padding';
