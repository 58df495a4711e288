-- What to give Arm's bare-metal runner or a Zephyr sample. There are rows only for the target `cortex-m`.

INCLUDE PERFETTO MODULE executorch.selection;

-- The least that each pool of the app can be set to. The app runs a program's first method.
CREATE PERFETTO TABLE et_pools(
  -- The method that it would run.
  method STRING,
  -- The macro, like `ET_ARM_BAREMETAL_METHOD_ALLOCATOR_POOL_SIZE`, or for Zephyr the Kconfig symbol.
  name STRING,
  -- NULL when it is unknown.
  size_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING,
  -- Why the basis is low.
  cause STRING,
  -- The line to paste: of C, or for Zephyr of `prj.conf`.
  definition STRING,
  -- Whatever the app, the line of `prj.conf` that sizes this pool in Zephyr's samples.
  kconfig STRING
) AS
WITH pools AS (
  SELECT
    extract_arg(arg_set_id, 'et_pool.method') AS method,
    extract_arg(arg_set_id, 'et_pool.macro') AS name,
    extract_arg(arg_set_id, 'et_pool.size_bytes') AS size_bytes,
    extract_arg(arg_set_id, 'et_pool.basis') AS basis,
    extract_arg(arg_set_id, 'et_pool.cause') AS cause,
    extract_arg(arg_set_id, 'et_pool.kconfig') AS kconfig
  FROM slice
  WHERE category = 'et_pool'
)
SELECT
  method, name, size_bytes, basis, cause,
  CASE
    WHEN name GLOB 'CONFIG_*' THEN coalesce(kconfig, '# ' || name || ' is unknown')
    WHEN basis = 'unknown' THEN '/* ' || name || ' is unknown */'
    WHEN basis = 'at least' THEN '#define ' || name || ' ' || size_bytes || ' /* at least */'
    ELSE '#define ' || name || ' ' || size_bytes
  END AS definition,
  kconfig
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
