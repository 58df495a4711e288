-- What delegates recorded about their own work, and the time that it leaves unexplained.
--
-- For XNNPACK and Vulkan, layer_time is easier to read. Use this for other backends, and for counters.
-- @needs nothing
-- @question slow 11
-- @example examples/xnnpack
-- @empty This report needs an ETDump of a delegated model.
-- @columns method
-- @column step The step of the delegate call.
-- @columns operator
-- @column name The backend's name for the event, or `(unexplained)` for the rest of the call.
-- @column event_id The backend's number for it.
-- @column events How many were recorded.
-- @column total Their sum. A count or a size, such as a number of threads, is not summed: this is its largest value.
-- @column self_total On the runtime's clock, `total` without the events inside it. This adds up to the call, unless events overlap in part.
-- @column unit The unit of this row, which may be the backend's own.
-- @column clock `runtime` for a span inside its call, `foreign` for one on another clock, or `value` for a bare number.
-- @column placement `measured`, or `inferred` if the dump does not say where in the call it lies.
-- @columns module source
-- @column metadata_hex The backend's own bytes about it, in hexadecimal.

INCLUDE PERFETTO MODULE executorch.nested_events;
INCLUDE PERFETTO MODULE executorch.work;

WITH events AS (
  SELECT instruction_id, name, event_id, clock, max(placement = 'inferred') AS inferred, count() AS events,
    iif(unit IN ('count', 'bytes'), max(amount), sum(amount)) AS total, unit, max(metadata_hex) AS metadata_hex,
    module, source
  FROM et_backend_events
  GROUP BY instruction_id, name, event_id, clock, unit
  UNION ALL
  SELECT instruction_id, '(unexplained)', NULL, 'runtime', NULL, NULL, sum(self_time),
    (SELECT time_unit FROM et_trace), NULL, NULL, NULL
  FROM et_instruction_time
  WHERE kind = 'delegate'
  GROUP BY instruction_id
)
SELECT
  i.method, i.step, i.operator, e.name, e.event_id, e.events, e.total,
  iif(e.clock = 'runtime', e.total - coalesce(h.held_time, 0), NULL) AS self_total, e.unit, e.clock,
  CASE e.inferred WHEN 1 THEN 'inferred' WHEN 0 THEN 'measured' END AS placement, e.module, e.source, e.metadata_hex
FROM events AS e
LEFT JOIN et_instructions AS i ON i.id = e.instruction_id
LEFT JOIN et_nested_time AS h ON h.instruction_id IS e.instruction_id AND h.name = e.name AND h.event_id IS e.event_id
ORDER BY e.instruction_id, e.clock != 'runtime', e.unit, e.total DESC, e.name;
