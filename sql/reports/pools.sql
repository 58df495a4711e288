-- The size macros of Arm's bare-metal runner, ready to paste.
--
-- They are for a build that dumps nothing: an ETDump's text and a buffer for tensors also come out of the method pool.
-- @predicted
-- @empty This report needs a program, with the target cortex-m.

INCLUDE PERFETTO MODULE executorch.firmware;

SELECT method, name, size_bytes, basis, cause, definition
FROM et_pools;
