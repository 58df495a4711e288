-- Every byte of the file, largest part first.
--
-- With the ETRecord, weights have their parameters' names and their modules.
-- @needs nothing
-- @question file 1
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @total external_bytes
-- @empty This report needs a program.
-- @column part `constant`, `delegate`, `named_data`, `initial_state`, `graph`, `debug_info`, `padding`, `bundle` or `external`.
-- @column name The parameter, key or blob.
-- @column size_bytes Its bytes in this file. The rows add up to the file's size.
-- @column external_bytes Its bytes in a `.ptd` beside the file.
-- @columns module dtype
-- @column is_unused 1 for a weight that no method uses.

INCLUDE PERFETTO MODULE executorch.file;

SELECT part, name, size_bytes, external_bytes, module, dtype, is_unused
FROM et_file_parts
ORDER BY size_bytes + coalesce(external_bytes, 0) DESC, part, name;
