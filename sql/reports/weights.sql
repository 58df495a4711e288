-- Every stored weight with its name, module and type, largest first.
--
-- Use it to see which layers stayed float32 after quantizing. Data that layers or methods share counts once.
-- @needs nothing
-- @question file 2
-- @example examples/xnnpack
-- @total size_bytes
-- @empty This report needs a program with constants, or with weights for XNNPACK or Vulkan.
-- @column name The parameter's name. Without the ETRecord, what the file calls it.
-- @columns module
-- @column dtype Its type as stored, such as `float32` or XNNPACK's `qcint8`.
-- @column shape Its shape as stored. XNNPACK's filters are `[O, H, W, I]`.
-- @column size_bytes Its bytes, in the program or in a `.ptd`.
-- @column part Where it lies: `constant`, `named_data`, `initial_state`, `external` or `delegate`.
-- @column is_unused 1 if no method uses it.

INCLUDE PERFETTO MODULE executorch.weights;

SELECT name, module, dtype, shape, size_bytes, part, is_unused
FROM et_weights
ORDER BY size_bytes DESC, id;
