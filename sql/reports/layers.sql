-- What each XNNPACK and Vulkan delegate runs, with shapes, weights, module and source line.
--
-- These are the operators after the backend's own fusions. One marked (inserted) only changes a layout for the backend.
-- Layers can share weights, so take totals of RAM from provision.
-- @needs nothing
-- @question file 3
-- @example examples/xnnpack
-- @predicted
-- @total weight_bytes
-- @total packed_bytes
-- @total table_bytes
-- @empty This report needs a program that calls XNNPACK or Vulkan. If it does, provision says why its blobs were not read.
-- @columns method
-- @column step The step of the delegate call.
-- @columns layer operator
-- @column output_shape The shape of its result, in the backend's own order. XNNPACK's images are `[N, H, W, C]`. For a split layer, that of its first piece.
-- @column weight_dtype The type of its filter, or else of its first constant.
-- @column weight_bytes Its filter, bias and scales, as stored.
-- @column packed_bytes Its weights, once the backend has copied them to RAM in its own layout. They add up to the figures in `delegates`. Pieces of one delegate share them.
-- @column table_bytes The tables of pointers that it builds. They add up likewise.
-- @columns module source pieces

INCLUDE PERFETTO MODULE executorch.layers;

WITH sums AS MATERIALIZED (
  SELECT first_piece_id, first_piece_layer, sum(packed_bytes) AS packed_bytes, sum(table_bytes) AS table_bytes, count() AS pieces
  FROM et_layers
  GROUP BY first_piece_id, first_piece_layer
)
SELECT
  l.method, l.step, l.layer, l.operator, l.output_shape, l.weight_dtype, l.weight_bytes, s.packed_bytes, s.table_bytes,
  l.module, l.source, nullif(s.pieces, 1) AS pieces
FROM sums AS s
CROSS JOIN et_layers AS l ON l.instruction_id = s.first_piece_id AND l.layer = s.first_piece_layer
ORDER BY l.instruction_id, l.layer;
