-- Every byte of the file, largest part first.
--
-- size_bytes adds up to the file's size. Weights in a .ptd are beside it, in external_bytes. With the ETRecord,
-- weights have their parameters' names and their modules.
-- @total size_bytes
-- @total external_bytes
-- @empty This report needs a program.

INCLUDE PERFETTO MODULE executorch.file;

SELECT part, name, size_bytes, external_bytes, module, dtype, is_unused
FROM et_file_parts
ORDER BY size_bytes + coalesce(external_bytes, 0) DESC, part, name;
