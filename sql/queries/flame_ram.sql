-- The RAM that belongs to a tensor, a layer or a weight, by the part of `et_ram_parts` that it lies in.
-- @needs peak_tensors patterns

WITH counted AS MATERIALIZED (
  SELECT b.id AS buffer_id, r.part, b.size_bytes - b.peak_live_bytes AS free_bytes
  FROM et_ram AS r
  CROSS JOIN et_buffers AS b ON b.method = r.method
  WHERE r.is_counted
    AND iif(b.buffer = 'arena', r.part = 'arena' AND r.mem_id = b.mem_id, r.part = 'delegate_workspace' AND r.name = b.name)
), packings AS (
  -- With the weight cache, the first layer with a key packs for all that have it.
  SELECT
    module, operator, packed_bytes,
    (SELECT weight_cache FROM et_assumptions) IS 'on' AND cache_key IS NOT NULL
      AND row_number() OVER (PARTITION BY cache_key ORDER BY instruction_id, layer) > 1 AS is_cached
  FROM et_layers
), read_by_kernels AS (
  SELECT u.weight_id FROM et_weight_uses AS u CROSS JOIN et_instructions AS i ON i.id = u.instruction_id WHERE i.kind = 'kernel'
)
SELECT c.part, a.module, a.name, a.counted_bytes AS amount
FROM et_allocations AS a
CROSS JOIN counted AS c ON c.buffer_id = a.buffer_id
WHERE a.at_peak
UNION ALL
SELECT part, NULL, '(unused at the peak)', free_bytes FROM counted WHERE free_bytes > 0
UNION ALL
SELECT 'packed_weights', module, operator, packed_bytes FROM packings WHERE packed_bytes > 0 AND NOT is_cached
UNION ALL
SELECT 'delegate_tables', module, operator, table_bytes FROM et_layers WHERE table_bytes > 0
UNION ALL
-- A loader frees a delegate's weights once they are packed. A buffer stays whole.
SELECT iif(s.loader = 'mlock', 'locked_pages', 'file_copy'), w.module, w.name, w.size_bytes
FROM et_weights AS w
CROSS JOIN et_assumptions AS s
WHERE w.size_bytes > 0 AND (s.loader = 'buffer' OR w.part = 'constant' OR (w.part = 'external' AND w.id IN read_by_kernels));
