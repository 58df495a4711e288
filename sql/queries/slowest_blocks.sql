-- The slowest parts of a method's repeated blocks in one phase, like `layers.*.attention`. Empty if it has no blocks.

WITH work AS (
  SELECT f.folded_module AS path, instr(f.folded_module, '*') AS star, t.time_per_run
  FROM et_work_time AS t
  CROSS JOIN et_folded_modules AS f ON f.module = t.module
  WHERE t.method = $method AND t.phase IS $phase AND f.folded_module != f.module
)
SELECT substr(path, 1, star + instr(substr(path, star + 2) || '.', '.')) AS module, sum(time_per_run) AS time
FROM work
GROUP BY 1
HAVING time > 0
ORDER BY time DESC, module
LIMIT $count;
