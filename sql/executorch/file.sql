-- What the file's bytes are.

-- The parts of the file. Shared data counts once.
CREATE PERFETTO TABLE et_file_parts(
  -- `constant`, `delegate`, `named_data`, `initial_state`, `graph`, `debug_info`, `padding`, `bundle` or `external`.
  part STRING,
  -- The parameter, key or blob. A constant with no name shows its index, type and shape.
  name STRING,
  -- Bytes in this file. They add up to its size.
  size_bytes LONG,
  -- Bytes in a `.ptd` beside it, for the part `external`.
  external_bytes LONG,
  -- Whether the program needs it from a `.ptd` that was not given.
  is_missing BOOL,
  -- For a weight, the path of the module that holds all its users.
  module STRING,
  -- For a weight, its type as stored.
  dtype STRING,
  -- Whether it is a weight that no method uses.
  is_unused BOOL
) AS
SELECT
  extract_arg(arg_set_id, 'et_file_part.part') AS part,
  extract_arg(arg_set_id, 'et_file_part.name') AS name,
  extract_arg(arg_set_id, 'et_file_part.size_bytes') AS size_bytes,
  extract_arg(arg_set_id, 'et_file_part.external_bytes') AS external_bytes,
  coalesce(extract_arg(arg_set_id, 'et_file_part.is_missing'), 0) AS is_missing,
  extract_arg(arg_set_id, 'et_file_part.module') AS module,
  extract_arg(arg_set_id, 'et_file_part.dtype') AS dtype,
  coalesce(extract_arg(arg_set_id, 'et_file_part.is_unused'), 0) AS is_unused
FROM slice
WHERE category = 'et_file_part';
