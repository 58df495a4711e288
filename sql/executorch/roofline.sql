-- The rates that kernel calls and layers reached in a dump, against the best in that dump.

INCLUDE PERFETTO MODULE executorch.compute;
INCLUDE PERFETTO MODULE executorch.work;

-- What has a known size and a time. A clock of whole microseconds would give the briefest work absurd rates.
CREATE PERFETTO TABLE _et_measured_work AS
SELECT c.instruction_id, c.layer, c.macs, c.moved_bytes, 1.0 * t.time_per_run / t.calls_per_run AS time_per_call
FROM et_whole_time AS t
CROSS JOIN et_compute AS c ON c.instruction_id = t.instruction_id AND c.layer IS t.layer
WHERE t.is_main_phase AND NOT c.dynamic AND c.macs IS NOT NULL AND c.moved_bytes > 0 AND t.calls_per_run > 0
  AND t.time_per_run >= t.calls_per_run * coalesce(t.pieces, 1) * (SELECT iif(time_unit = 'ns', 5000, 100) FROM et_trace)
ORDER BY c.instruction_id, c.layer;

-- One row: the roofs. They are the best that this dump shows, which may be far below what the device can do.
CREATE PERFETTO TABLE et_best_rates(
  -- The most multiply-accumulates in one unit of time. In nanoseconds, that is billions in a second.
  macs_per_time DOUBLE,
  -- The most bytes moved in one unit of time.
  bytes_per_time DOUBLE
) AS
SELECT nullif(max(macs / time_per_call), 0) AS macs_per_time, max(moved_bytes / time_per_call) AS bytes_per_time
FROM _et_measured_work;

-- One row per row of `et_compute` that has a fixed size, and took 5 microseconds or 100 ticks or more for each piece.
CREATE PERFETTO TABLE et_rates(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer of a delegate call, in `et_layers`. NULL for an instruction.
  layer LONG,
  -- Its multiply-accumulates in one unit of time.
  macs_per_time DOUBLE,
  -- Its bytes in one unit of time.
  bytes_per_time DOUBLE,
  -- `arithmetic` or `memory`: whichever would take longer at the best rates.
  limited_by STRING,
  -- Its rate of that, as a share of the best.
  percent_of_best DOUBLE
) AS
WITH shares AS (
  SELECT
    w.instruction_id, w.layer, w.macs / w.time_per_call AS macs_per_time, w.moved_bytes / w.time_per_call AS bytes_per_time,
    coalesce(w.macs / w.time_per_call / b.macs_per_time, 0) AS of_arithmetic,
    w.moved_bytes / w.time_per_call / b.bytes_per_time AS of_memory
  FROM _et_measured_work AS w, et_best_rates AS b
)
SELECT
  instruction_id, layer, macs_per_time, bytes_per_time, iif(of_arithmetic >= of_memory, 'arithmetic', 'memory') AS limited_by,
  round(100 * max(of_arithmetic, of_memory), 1) AS percent_of_best
FROM shares
ORDER BY instruction_id, layer;
