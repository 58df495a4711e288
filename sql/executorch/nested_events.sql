-- Backend events that lie inside others.

INCLUDE PERFETTO MODULE executorch.calls;

-- For each name and run, the time of the events directly inside its events.
CREATE PERFETTO TABLE _et_held_time AS
WITH measured AS (
  SELECT
    row_number() OVER (ORDER BY instruction_id, run, ts, amount DESC) AS position,
    instruction_id, run, name, event_id, ts, ts + amount AS ends
  FROM et_backend_events
  WHERE clock = 'runtime' AND placement = 'measured' AND amount > 0
),
-- An event that ends makes way for one that starts at the same time.
edges AS (
  SELECT *, ts AS at, 1 AS change FROM measured
  UNION ALL
  SELECT *, ends AS at, -1 AS change FROM measured
),
opened AS (
  SELECT *, sum(change) OVER (PARTITION BY instruction_id, run ORDER BY at, change, position) AS depth
  FROM edges
),
-- An event's children are those one level deeper that start after it, up to the next event on its own level.
--   outer [0, 100) at depth 1, copy [10, 30) at depth 2  =>  family (level 1): outer as parent, copy as child
members AS (
  SELECT *, depth AS level, TRUE AS is_parent FROM opened WHERE change = 1
  UNION ALL
  SELECT *, depth - 1 AS level, FALSE AS is_parent FROM opened WHERE change = 1 AND depth > 1
),
families AS (
  SELECT *, max(iif(is_parent, position, NULL)) OVER (PARTITION BY level ORDER BY position) AS family
  FROM members
),
with_parents AS (
  SELECT *,
    first_value(name) OVER family AS parent_name,
    first_value(event_id) OVER family AS parent_event_id,
    first_value(ends) OVER family AS parent_ends
  FROM families
  WINDOW family AS (PARTITION BY family ORDER BY position)
)
SELECT instruction_id, run, parent_name AS name, parent_event_id AS event_id, sum(ends - ts) AS held_time
FROM with_parents
WHERE NOT is_parent AND ends <= parent_ends
GROUP BY instruction_id, run, parent_name, parent_event_id;

-- For each delegate call and name of an event, the time of the events directly inside those, in all runs.
CREATE PERFETTO VIEW et_nested_time(
  -- The delegate call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- As in `et_backend_events`.
  name STRING,
  -- As in `et_backend_events`.
  event_id LONG,
  -- The time of the events inside.
  held_time LONG
) AS
SELECT instruction_id, name, event_id, sum(held_time) AS held_time FROM _et_held_time GROUP BY instruction_id, name, event_id;
