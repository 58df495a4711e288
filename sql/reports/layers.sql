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
-- @column output_shape The shape of its result, in the backend's own order. XNNPACK's images are `[N, H, W, C]`.
-- @column weight_dtype The type of its filter, or else of its first constant.
-- @column weight_bytes Its filter, bias and scales, as stored.
-- @column packed_bytes Its weights, once the backend has copied them to RAM in its own layout. They add up to the call's, in `delegates`.
-- @column table_bytes The tables of pointers that it builds. They add up to the call's too.
-- @columns module source

INCLUDE PERFETTO MODULE executorch.layers;

SELECT method, step, layer, operator, output_shape, weight_dtype, weight_bytes, packed_bytes, table_bytes, module, source
FROM et_layers
ORDER BY instruction_id, layer;
