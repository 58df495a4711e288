-- What each XNNPACK and Vulkan delegate runs, with shapes, weights, module and source line.
--
-- These are the operators after the backend's own fusions. One marked (inserted) only changes a layout for the
-- backend. weight_bytes is filter, bias and scales as stored. Modules and lines need the ETRecord.
-- @total weight_bytes
-- @empty This report needs a program that calls XNNPACK or Vulkan. If it does, provision says why its blobs were not read.

INCLUDE PERFETTO MODULE executorch.layers;

SELECT method, step, layer, operator, output_shape, weight_dtype, weight_bytes, module, source
FROM et_layers
ORDER BY instruction_id, layer;
