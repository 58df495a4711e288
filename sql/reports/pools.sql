-- The pool sizes of Arm's bare-metal runner and of Zephyr's samples, ready to paste.
--
-- They are for a build that dumps nothing: an ETDump's text and a buffer for tensors also come out of the method pool.
-- @needs nothing
-- @question fit 7
-- @example examples/ethos_u/first.pte
-- @predicted
-- @empty This report needs a program, with the target cortex-m.
-- @column method The method that the runner would run, which is the first.
-- @column name The macro, or with `--app zephyr` the Kconfig symbol.
-- @column size_bytes The least that it can be set to. Empty if that is unknown.
-- @columns basis
-- @column cause Why the size is not exact.
-- @column definition The line to paste.
-- @column kconfig The line of prj.conf for Zephyr, whose method pool also holds a copy of each input.

INCLUDE PERFETTO MODULE executorch.firmware;

SELECT method, name, size_bytes, basis, cause, definition, kconfig
FROM et_pools;
