-- What it takes to load and run a program.
-- @needs loading

INCLUDE PERFETTO MODULE executorch.selection;

-- The kernel libraries and backends that each method needs linked.
CREATE PERFETTO TABLE et_links(
  -- The method.
  method STRING,
  -- `library`, `backend`, or `kernel` for an operator that no stock library has.
  kind STRING,
  -- A library's CMake target, a backend's name, or the operator.
  name STRING
) AS
SELECT
  extract_arg(arg_set_id, 'et_link.method') AS method,
  extract_arg(arg_set_id, 'et_link.kind') AS kind,
  extract_arg(arg_set_id, 'et_link.name') AS name
FROM slice
WHERE category = 'et_link' AND _et_is_selected!(extract_arg(arg_set_id, 'et_link.method'))
ORDER BY id;

-- What keeps a method from loading or running, in the app and the release that are assumed.
CREATE PERFETTO TABLE et_obstacles(
  -- The method.
  method STRING,
  -- `kernel`, `dtype`, `dim order`, `version`, `known fault`, `state` or `length`.
  kind STRING,
  -- The first instruction that meets it. NULL if it concerns the whole method.
  step LONG,
  -- How many instructions do.
  calls LONG,
  -- What is wrong.
  problem STRING,
  -- What then happens.
  effect STRING,
  -- What the runtime logs. NULL where it goes wrong in silence.
  error STRING,
  -- What to do about it.
  remedy STRING
) AS
SELECT
  extract_arg(arg_set_id, 'et_obstacle.method') AS method,
  extract_arg(arg_set_id, 'et_obstacle.kind') AS kind,
  extract_arg(arg_set_id, 'et_obstacle.step') AS step,
  extract_arg(arg_set_id, 'et_obstacle.calls') AS calls,
  extract_arg(arg_set_id, 'et_obstacle.problem') AS problem,
  extract_arg(arg_set_id, 'et_obstacle.effect') AS effect,
  extract_arg(arg_set_id, 'et_obstacle.error') AS error,
  extract_arg(arg_set_id, 'et_obstacle.remedy') AS remedy
FROM slice
WHERE category = 'et_obstacle' AND _et_is_selected!(extract_arg(arg_set_id, 'et_obstacle.method'))
ORDER BY id;
