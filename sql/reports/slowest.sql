-- The slowest instructions and layers, with the bytes that were live while they ran.
--
-- In a profile of a GPU, the order is by device_time and cpu_only_time together, so that waiting does not count.
-- @needs live_bytes
-- @question slow 1
-- @example examples/xnnpack
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @total device_time
-- @total cpu_only_time
-- @shown method phase step layer operator pieces time_per_run spread_time skipped_runs first_run_time live_bytes module source
-- @shown_by time_per_run
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.
-- @columns method step layer operator time_per_run first_run_time calls total_time mean_time device_time cpu_only_time unit
-- @column live_bytes The most bytes that were in use in the arenas while it ran.
-- @columns module source
-- @columns phase spread_time skipped_runs pieces

INCLUDE PERFETTO MODULE executorch.arenas;
INCLUDE PERFETTO MODULE executorch.work;

WITH profiled AS MATERIALIZED (
  SELECT instruction_id, max(live_bytes) AS live_bytes
  FROM et_live_bytes
  WHERE (SELECT kind FROM et_trace) = 'profile'
  GROUP BY instruction_id
)
SELECT
  t.method, t.step, t.layer, t.operator, t.time_per_run, t.first_run_time, t.calls, t.total_time,
  t.total_time / t.calls AS mean_time, t.device_time, t.cpu_only_time, (SELECT time_unit FROM et_trace) AS unit,
  coalesce(t.live_bytes, p.live_bytes) AS live_bytes, t.module, t.source, t.phase, t.spread_time, t.skipped_runs, t.pieces
FROM et_whole_time AS t
LEFT JOIN profiled AS p ON p.instruction_id = t.instruction_id
ORDER BY t.phase, coalesce(t.device_time + t.cpu_only_time, t.time_per_run, t.total_time) DESC, t.instruction_id, t.layer;
