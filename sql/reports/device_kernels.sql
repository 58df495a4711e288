-- Time on each GPU by kernel, with the operator that launched it.
-- @needs nothing
-- @question slow 21
-- @example tests/samples/inputs/gpu.json
-- @total launches
-- @total device_time
-- @empty This report needs a PyTorch profile that recorded the activity of a GPU.
-- @columns device
-- @column operator The top-level operator that launched it, or in brackets the runtime call.
-- @column kind `kernel`, `copy` or `fill`.
-- @columns launches
-- @column device_time What they took on the device.
-- @column max_time The longest of them.
-- @columns unit
-- @column name The kernel's name, or the direction of a copy.

INCLUDE PERFETTO MODULE executorch.devices;

SELECT
  device, operator, kind, count() AS launches, sum(duration) AS device_time, max(duration) AS max_time, 'ns' AS unit, name
FROM et_device_work
GROUP BY device, operator, kind, name
ORDER BY device_time DESC, device, operator, name;
