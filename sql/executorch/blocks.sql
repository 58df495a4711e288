-- Repeated blocks, like the layers of a transformer.

INCLUDE PERFETTO MODULE executorch.work;

-- Each module in which work was timed.
CREATE PERFETTO TABLE et_folded_modules(
  -- Its path, like `layers.12.attention`.
  module STRING,
  -- The same with `*` for the number of a block, like `layers.*.attention`. Blocks are numbered modules of which at least
  -- two, under one parent, hold modules of the same name.
  folded_module STRING
) AS
WITH RECURSIVE names(module, depth, parent, name, rest) AS (
  SELECT DISTINCT module, 0, '', '', module || '.' FROM et_work_time WHERE module != ''
  UNION ALL
  SELECT module, depth + 1, parent || name, substr(rest, 1, instr(rest, '.')), substr(rest, instr(rest, '.') + 1)
  FROM names
  WHERE rest != ''
), numbered AS MATERIALIZED (
  SELECT *, name != '.' AND ltrim(name, '0123456789') = '.' AS is_number FROM names WHERE depth > 0
), lists AS MATERIALIZED (
  SELECT parent FROM numbered WHERE is_number AND rest != '' GROUP BY parent, rest HAVING count(DISTINCT name) > 1
), joined AS (
  SELECT module, rest, group_concat(iif(is_number AND parent IN (SELECT parent FROM lists), '*.', name), '') OVER (
    PARTITION BY module ORDER BY depth
  ) AS path
  FROM numbered
)
SELECT module, substr(path, 1, length(path) - 1) AS folded_module FROM joined WHERE rest = '' ORDER BY module;

CREATE PERFETTO INDEX _et_folded_modules_by_path ON et_folded_modules(module);
