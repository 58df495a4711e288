-- Rules about weights, and the file that holds them. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_claims;
INCLUDE PERFETTO MODULE executorch.weights;

-- Each layer that packs a filter into RAM, with that filter. A bias has one dimension.
-- With a weight cache, only the first of the layers that have one key packs it. A trace of 0.1.0 has no keys.
CREATE PERFETTO TABLE _et_filters AS
WITH uses AS (
  SELECT
    w.id, w.size_bytes, l.method, l.module, l.source, l.operator, l.packed_bytes, json_extract(l.output_shape, '$[#-1]') AS channels,
    w.dtype = 'float32' AND l.input_dtype = 'float32' AS is_float, w.dtype GLOB 'q*' AS is_quantized,
    l.instruction_id = l.first_piece_id AND l.layer = l.first_piece_layer AS is_first_piece,
    coalesce(l.cache_key, iif(l.packed_bytes IS NULL, 'weight ' || w.id, 'layer ' || l.slice_id)) AS cache_key
  FROM et_weight_uses AS u
  CROSS JOIN et_weights AS w ON w.id = u.weight_id
  CROSS JOIN et_layers AS l ON l.instruction_id = u.instruction_id AND l.layer = u.layer
  WHERE u.instruction_id IN (SELECT instruction_id FROM _et_cpu_delegates) AND json_array_length(w.shape) > 1
    AND (l.operator = 'fully_connected' OR l.operator GLOB '*convolution')
)
SELECT
  *, row_number() OVER (PARTITION BY id) = 1 AS is_first_use,
  packed_bytes IS NOT 0 AND (
    row_number() OVER (PARTITION BY cache_key ORDER BY packed_bytes DESC) = 1 OR (SELECT weight_cache FROM et_assumptions) IS NOT 'on'
  ) AS is_packed
FROM uses;

CREATE PERFETTO VIEW _et_finding_repeated_packing AS
WITH repeated AS (
  SELECT count() AS copies, sum(packed_bytes) AS size_bytes, max(packed_bytes) AS once_bytes
  FROM _et_filters
  WHERE is_packed AND packed_bytes > 0
  GROUP BY cache_key
  HAVING count() > 1
)
SELECT
  NULL AS method, NULL AS buffer_id, 'ram' AS resource, sum(size_bytes) AS size_bytes, NULL AS time,
  sum(size_bytes - once_bytes) AS saving,
  'Weights that layers or methods share are packed into RAM for each of them, up to ' || max(copies) || ' times' AS finding,
  'Turn on XNNPACK''s weight cache, with its weight_cache_enabled option; --assume weight_cache=on shows the result' AS advice
FROM repeated
HAVING count() > 0;

-- A loop's body shows as a filter that many layers of one method use.
CREATE PERFETTO VIEW _et_finding_unrolled_loop AS
WITH turns AS MATERIALIZED (
  SELECT method, max(uses) AS turns FROM (SELECT method, sum(is_first_piece) AS uses FROM _et_filters GROUP BY method, id) GROUP BY method
)
SELECT
  t.method, NULL AS buffer_id, 'ram' AS resource, sum(d.overhead_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  'A loop of ' || t.turns || ' steps is unrolled, and XNNPACK keeps records of every step''s layers, in '
    || _et_count_of(count(), 'partition') AS finding,
  'Export one step or a few, with the state as input and output, and loop in the application' AS advice
FROM turns AS t
CROSS JOIN et_delegates AS d ON d.method = t.method
WHERE t.turns >= 4
GROUP BY t.method;

-- A float filter is packed at its size in the file, and in int8 it gains a float scale for each channel.
-- It counts as flash only where the RAM is too large to notice, or holds no packed weights.
CREATE PERFETTO TABLE _et_float_filters AS
WITH sums AS (
  SELECT
    sum(is_first_use * size_bytes) AS stored_bytes, sum(is_first_use * (size_bytes * 3 / 4 - 4 * channels)) AS stored_saving,
    sum(is_packed * size_bytes) AS held_bytes, sum(is_packed * (size_bytes * 3 / 4 - 4 * channels)) AS held_saving,
    sum(is_first_use) AS layers, max(size_bytes) AS largest_bytes,
    operator || coalesce(' in ' || nullif(module, ''), '') || _et_at_line(source) AS largest
  FROM _et_filters
  WHERE is_float
), judged AS (
  SELECT *, held_bytes <= (SELECT size_bytes FROM et_ram_parts WHERE part = 'packed_weights')
    AND _et_bytes_matter(held_saving, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total')) AS is_of_ram
  FROM sums
)
SELECT
  iif(is_of_ram, 'ram', 'flash') AS resource, iif(is_of_ram, held_bytes, stored_bytes) AS size_bytes,
  iif(is_of_ram, held_saving, stored_saving) AS saving, stored_bytes, layers, largest,
  EXISTS (SELECT 1 FROM _et_filters WHERE is_quantized) AS has_quantized,
  -- A packed layer holds its bias, which depends on the scale of its input.
  iif(
    (SELECT weight_cache FROM et_assumptions) = 'on'
      AND EXISTS (SELECT 1 FROM _et_filters WHERE is_float GROUP BY cache_key HAVING count(DISTINCT method) > 1),
    '. Calibrate every method to the same scales, or they will no longer share their weights in RAM', ''
  ) AS caution
FROM judged;

CREATE PERFETTO VIEW _et_finding_float_weights AS
SELECT
  NULL AS method, NULL AS buffer_id, resource, size_bytes, NULL AS time, saving,
  'XNNPACK holds the float32 weights of ' || _et_count_of(layers, 'layer') || ' in RAM, and the file holds them too' AS finding,
  'Quantize them to int8 with XNNPACKQuantizer, which shrinks both, and check the accuracy' || caution AS advice
FROM _et_float_filters
WHERE layers > 0 AND NOT has_quantized;

CREATE PERFETTO VIEW _et_finding_float_layers AS
SELECT
  NULL AS method, NULL AS buffer_id, resource, size_bytes, NULL AS time, saving,
  _et_count_of(layers, 'layer') || ' of a quantized model stayed float32; the largest is ' || largest AS finding,
  'Have the quantizer''s configuration cover them, and check the accuracy; the layers report lists them' || caution AS advice
FROM _et_float_filters
WHERE layers > 0 AND has_quantized;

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
  'Run et-perfetto optimize on the file, or constant_prop_pass on the edge program just before to_executorch' AS advice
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

-- What the loader copies to the heap, for good and while loading, if that is a MiB or more, or stays and is over a
-- fifth of the RAM.
CREATE PERFETTO VIEW _et_finding_file_loader AS
WITH copies AS (
  SELECT
    coalesce((SELECT sum(size_bytes) FROM et_ram_parts WHERE part IN ('file_copy', 'locked_pages')), 0) AS kept_bytes,
    (SELECT loader_bytes FROM _et_ram_peak) AS passing_bytes,
    loader
  FROM _et_hosted_assumptions
  WHERE loader != 'mmap'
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
WHERE kept_bytes + passing_bytes >= 1 << 20
  OR _et_over_a_fifth(kept_bytes, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total'));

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
