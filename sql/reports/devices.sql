-- How much of a profile each GPU spent working.
--
-- A GPU that is often idle is waiting for the CPU. Then cpu_only_time, in op_time, shows for what.
-- @needs nothing
-- @question slow 22
-- @example tests/samples/inputs/gpu.json
-- @empty This report needs a PyTorch profile that recorded the activity of a GPU.
-- @columns device
-- @column streams How many of its streams were used.
-- @columns launches
-- @column device_time Their durations, added up. Streams run side by side, so this can exceed `busy_time`.
-- @column busy_time How long it was running at least one of them.
-- @column elapsed_time From the start of the first operator or device work to the end of the last.
-- @column percent_busy `busy_time` as a share of `elapsed_time`.
-- @columns unit

INCLUDE PERFETTO MODULE executorch.devices;

SELECT
  device, streams, launches, device_time, busy_time, elapsed_time, et_percent(busy_time, elapsed_time) AS percent_busy,
  'ns' AS unit
FROM et_devices
ORDER BY busy_time DESC, device;
