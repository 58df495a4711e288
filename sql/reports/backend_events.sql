-- What delegates recorded about their own work, and the time that it leaves unexplained.
--
-- total is in the row's own unit. A count or a size, such as a number of threads, is not summed: its total is its
-- largest value. self_total, on the runtime clock only, leaves out the events inside an event. With `(unexplained)`
-- it adds up to the delegate call, unless events overlap in part.
-- @empty This report needs an ETDump of a delegated model.

INCLUDE PERFETTO MODULE executorch.calls;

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
),
held AS (
  SELECT instruction_id, parent_name AS name, parent_event_id AS event_id, sum(ends - ts) AS held_time
  FROM with_parents
  WHERE NOT is_parent AND ends <= parent_ends
  GROUP BY instruction_id, parent_name, parent_event_id
),
events AS (
  SELECT instruction_id, name, event_id, clock, max(placement = 'inferred') AS inferred, count() AS events,
    iif(unit IN ('count', 'bytes'), max(amount), sum(amount)) AS total, unit, max(metadata_hex) AS metadata_hex,
    module, source
  FROM et_backend_events
  GROUP BY instruction_id, name, event_id, clock, unit
  UNION ALL
  SELECT instruction_id, '(unexplained)', NULL, 'runtime', NULL, NULL, self_time,
    (SELECT time_unit FROM et_trace), NULL, NULL, NULL
  FROM et_instruction_time
  WHERE kind = 'delegate'
)
SELECT
  i.method, i.step, i.operator, e.name, e.event_id, e.events, e.total, e.unit, e.clock,
  CASE e.inferred WHEN 1 THEN 'inferred' WHEN 0 THEN 'measured' END AS placement, e.metadata_hex, e.module, e.source,
  iif(e.clock = 'runtime', e.total - coalesce(h.held_time, 0), NULL) AS self_total
FROM events AS e
LEFT JOIN et_instructions AS i ON i.id = e.instruction_id
LEFT JOIN held AS h ON h.instruction_id IS e.instruction_id AND h.name = e.name AND h.event_id IS e.event_id
ORDER BY e.instruction_id, e.clock != 'runtime', e.unit, e.total DESC, e.name;
