-- Every instruction, with its module and source line.

INCLUDE PERFETTO MODULE executorch.instructions;

SELECT method, step, operator, module, source, node
FROM et_instructions
ORDER BY id;
