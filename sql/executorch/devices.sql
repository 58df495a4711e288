-- What the GPUs of a PyTorch profile did. Times are in nanoseconds.

INCLUDE PERFETTO MODULE executorch.instructions;
INCLUDE PERFETTO MODULE executorch.trace;
INCLUDE PERFETTO MODULE intervals.overlap;

-- One row per kernel, copy or fill that ran on a device.
CREATE PERFETTO TABLE et_device_work(
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id),
  -- Like `cuda:0`.
  device STRING,
  -- The stream or queue.
  stream STRING,
  -- `kernel`, `copy` or `fill`.
  kind STRING,
  -- The kernel's name, or the direction of a copy.
  name STRING,
  -- When it began.
  ts TIMESTAMP,
  -- How long it took on the device.
  duration DURATION,
  -- The top-level operator call that launched it, in `et_instructions`. NULL if none did.
  instruction_id JOINID(et_instructions.id),
  -- That operator. Without one, the runtime call, like `(cudaGraphLaunch)`, or `(unknown)` if that was not recorded.
  operator STRING,
  -- The module that launched it.
  module STRING,
  -- The source line that launched it.
  source STRING
) AS
SELECT
  s.id AS slice_id,
  extract_arg(s.arg_set_id, 'et_device_work.device') AS device,
  extract_arg(s.arg_set_id, 'et_device_work.stream') AS stream,
  extract_arg(s.arg_set_id, 'et_device_work.kind') AS kind,
  s.name,
  s.ts,
  s.dur AS duration,
  i.id AS instruction_id,
  coalesce(i.operator, '(' || coalesce(extract_arg(s.arg_set_id, 'et_device_work.runtime_call'), 'unknown') || ')')
    AS operator,
  coalesce(i.module, extract_arg(s.arg_set_id, 'et_device_work.module')) AS module,
  coalesce(i.source, extract_arg(s.arg_set_id, 'et_device_work.source')) AS source
FROM slice AS s
LEFT JOIN et_instructions AS i ON i.id = extract_arg(s.arg_set_id, 'et_device_work.operator_id')
WHERE s.category = 'et_device_work'
ORDER BY slice_id;

-- Each device that did some work.
CREATE PERFETTO TABLE et_devices(
  -- Like `cuda:0`.
  device STRING,
  -- How many of its streams were used.
  streams LONG,
  -- How many kernels, copies and fills it ran.
  launches LONG,
  -- Their durations, added up. Streams run side by side, so this can exceed `busy_time`.
  device_time DURATION,
  -- How long it was running at least one of them.
  busy_time DURATION,
  -- From the start of the profile's first operator or device work to the end of its last.
  elapsed_time DURATION
) AS
WITH spans AS (
  SELECT device, stream, ts, duration, max(ts + duration) OVER (
    PARTITION BY device ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ) AS covered_to
  FROM et_device_work
)
SELECT
  device, count(DISTINCT stream) AS streams, count() AS launches, sum(duration) AS device_time,
  sum(max(0, ts + duration - max(ts, coalesce(covered_to, ts)))) AS busy_time,
  (
    SELECT max(s.ts + s.dur) - min(s.ts) FROM slice AS s WHERE s.category IN ('et_operator', 'et_device_work')
  ) AS elapsed_time
FROM spans
GROUP BY device;

-- The periods in which some device was working, each with the length of all those before it:
--   ts   ends  busy_before
--   100  150   0
--   400  420   50
CREATE PERFETTO TABLE _et_busy_periods AS
SELECT ts, ts + dur AS ends, sum(dur) OVER (ORDER BY ts) - dur AS busy_before
FROM interval_merge_overlapping!((SELECT ts, duration AS dur FROM et_device_work WHERE duration > 0), 0)
ORDER BY ts;

-- Each top-level operator call of a profile that has device work. It is empty for any other trace.
CREATE PERFETTO TABLE et_device_calls(
  -- The call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- What the work that it launched took, on all devices.
  device_time DURATION,
  -- The part of its own span in which no device was working. In the rest, it waited for one or ran ahead of one.
  cpu_only_time DURATION
) AS
WITH calls AS MATERIALIZED (
  SELECT i.id, s.ts, s.dur
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  WHERE EXISTS (SELECT 1 FROM et_device_work)
), moments AS (
  SELECT NULL AS id, ts, 0 AS sign, busy_before - ts AS busy_offset, busy_before + ends - ts AS busy_after
  FROM _et_busy_periods
  UNION ALL SELECT id, ts, -1, NULL, NULL FROM calls
  UNION ALL SELECT id, ts + dur, 1, NULL, NULL FROM calls
), busy_so_far AS (
  -- From one period to the next, busy_offset only falls and busy_after only rises, so these are the latest's.
  SELECT id, ts, sign, coalesce(min(ts + min(busy_offset) OVER so_far, max(busy_after) OVER so_far), 0) AS busy
  FROM moments
  WINDOW so_far AS (ORDER BY ts)
), parts AS (
  SELECT id, 0 AS device_time, sign * (ts - busy) AS cpu_only_time FROM busy_so_far WHERE id IS NOT NULL
  UNION ALL SELECT instruction_id, duration, 0 FROM et_device_work WHERE instruction_id IS NOT NULL
)
SELECT id AS instruction_id, sum(device_time) AS device_time, sum(cpu_only_time) AS cpu_only_time
FROM parts
GROUP BY id
ORDER BY id;
