-- How the `ts` columns follow from steps.
--
-- Steps are drawn wide enough to click, but the columns keep the values that they had in format 1. A trace of
-- that format has no row in the first table, and a stretch of 1.

-- A plan's step has `ts = origin + step * ts_per_step`.
CREATE PERFETTO TABLE _et_step_axes AS
WITH methods AS (
  SELECT
    extract_arg(arg_set_id, 'et_method.name') AS method,
    extract_arg(arg_set_id, 'et_method.first_step') AS first_step,
    extract_arg(arg_set_id, 'et_method.ts_per_step') AS ts_per_step,
    ts
  FROM slice
  WHERE category = 'et_method'
)
SELECT method, ts - first_step * ts_per_step AS origin, ts_per_step
FROM methods
WHERE ts_per_step IS NOT NULL
ORDER BY method;

-- A profile that has no clock is drawn this many times wider than its `ts`.
CREATE PERFETTO TABLE _et_stretch AS
SELECT coalesce(extract_arg(arg_set_id, 'et_header.stretch'), 1) AS stretch
FROM slice
WHERE category = 'et_header';
