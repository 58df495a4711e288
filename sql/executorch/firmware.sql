-- What to give Arm's bare-metal runner. There are rows only for the target `cortex-m`.

INCLUDE PERFETTO MODULE executorch.selection;

-- The least that each of the runner's size macros can be set to. The runner runs a program's first method.
CREATE PERFETTO TABLE et_pools(
  -- The method that it would run.
  method STRING,
  -- The macro, like `ET_ARM_BAREMETAL_METHOD_ALLOCATOR_POOL_SIZE`.
  name STRING,
  -- NULL when it is unknown.
  size_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING,
  -- Why the basis is low.
  cause STRING,
  -- A line of C to paste.
  definition STRING
) AS
WITH pools AS (
  SELECT
    extract_arg(arg_set_id, 'et_pool.method') AS method,
    extract_arg(arg_set_id, 'et_pool.macro') AS name,
    extract_arg(arg_set_id, 'et_pool.size_bytes') AS size_bytes,
    extract_arg(arg_set_id, 'et_pool.basis') AS basis,
    extract_arg(arg_set_id, 'et_pool.cause') AS cause
  FROM slice
  WHERE category = 'et_pool'
)
SELECT
  *,
  CASE basis
    WHEN 'unknown' THEN '/* ' || name || ' is unknown */'
    WHEN 'at least' THEN '#define ' || name || ' ' || size_bytes || ' /* at least */'
    ELSE '#define ' || name || ' ' || size_bytes
  END AS definition
FROM pools
WHERE _et_is_selected!(method);

-- The memory lines of the runner's log: what they should say and, given a log, what they did.
CREATE PERFETTO TABLE et_runner_figures(
  -- The method.
  method STRING,
  -- As in the log, like `method_allocator_used`.
  name STRING,
  -- NULL for a line that is not predicted.
  predicted_bytes LONG,
  -- NULL without a log.
  measured_bytes LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_runner_figure.method') AS method,
  extract_arg(arg_set_id, 'et_runner_figure.name') AS name,
  extract_arg(arg_set_id, 'et_runner_figure.predicted_bytes') AS predicted_bytes,
  extract_arg(arg_set_id, 'et_runner_figure.measured_bytes') AS measured_bytes
FROM slice
WHERE category = 'et_runner_figure' AND _et_is_selected!(extract_arg(arg_set_id, 'et_runner_figure.method'));
