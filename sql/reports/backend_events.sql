-- What delegates recorded about their own work, and the time that it leaves unexplained.
--
-- total is in the row's own unit. The rows on the runtime clock, `(unexplained)` included, add up to their
-- delegate call unless events overlap.
-- @empty This report needs an ETDump of a delegated model.

INCLUDE PERFETTO MODULE executorch.calls;

WITH events AS (
  SELECT instruction_id, name, event_id, clock, max(placement = 'inferred') AS inferred, count() AS events,
    sum(amount) AS total, unit, max(metadata_hex) AS metadata_hex, module, source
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
  CASE e.inferred WHEN 1 THEN 'inferred' WHEN 0 THEN 'measured' END AS placement, e.metadata_hex, e.module, e.source
FROM events AS e
LEFT JOIN et_instructions AS i ON i.id = e.instruction_id
ORDER BY e.instruction_id, e.clock != 'runtime', e.unit, e.total DESC, e.name;
