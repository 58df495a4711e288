-- Time on each GPU, by the operator that launched the work.
--
-- Work that no operator launched, such as a CUDA graph's, goes by its runtime call, so the rows add up to all of it.
-- @needs nothing
-- @question slow 20
-- @example tests/samples/inputs/gpu.json
-- @total launches
-- @total device_time
-- @total copy_time
-- @empty This report needs a PyTorch profile that recorded the activity of a GPU.
-- @columns device
-- @column operator The top-level operator, or in brackets the runtime call. `(unknown)` was launched before recording.
-- @columns launches
-- @column device_time What they took on the device.
-- @column percent Its share of all that device's work.
-- @column copy_time The part of `device_time` that went to copies and fills.
-- @columns unit

INCLUDE PERFETTO MODULE executorch.devices;

SELECT
  device, operator, count() AS launches, sum(duration) AS device_time,
  et_percent(sum(duration), sum(sum(duration)) OVER (PARTITION BY device)) AS percent,
  sum(iif(kind = 'kernel', 0, duration)) AS copy_time, 'ns' AS unit
FROM et_device_work
GROUP BY device, operator
ORDER BY device_time DESC, device, operator;
