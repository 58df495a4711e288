-- Every instruction, with its module and source line.
--
-- Use it to look up a step that another report names.
-- @needs instructions
-- @question file 4
-- @example examples/unet.pte examples/unet.etrecord
-- @columns method step operator module source
-- @column node The name of its node in the exported graph.

INCLUDE PERFETTO MODULE executorch.instructions;

SELECT method, step, operator, module, source, node
FROM et_instructions
ORDER BY id;
