-- Every stored weight with its name, module and type, largest first.
--
-- Data that layers or methods share counts once. Names and modules need the ETRecord. is_unused is 1 for a weight
-- that no method uses.
-- @total size_bytes
-- @empty This report needs a program with constants, or with weights for XNNPACK or Vulkan.

INCLUDE PERFETTO MODULE executorch.weights;

SELECT name, module, dtype, shape, size_bytes, part, is_unused
FROM et_weights
ORDER BY size_bytes DESC, id;
