-- The size macros of Arm's bare-metal runner, ready to paste.
--
-- They are for a build that dumps nothing: an ETDump's text and a buffer for tensors also come out of the method pool.
-- @needs nothing
-- @question fit 7
-- @example examples/ethos_u/first.pte
-- @predicted
-- @empty This report needs a program, with the target cortex-m.
-- @column method The method that the runner would run, which is the first.
-- @column name The macro.
-- @column size_bytes The least that it can be set to. Empty if that is unknown.
-- @columns basis
-- @column cause Why the size is not exact.
-- @column definition The line of C to paste.

INCLUDE PERFETTO MODULE executorch.firmware;

SELECT method, name, size_bytes, basis, cause, definition
FROM et_pools;
