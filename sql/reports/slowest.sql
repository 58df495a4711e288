-- The slowest instructions, with the bytes that were live while they ran.
-- @total total_time
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.

INCLUDE PERFETTO MODULE executorch.arenas;
INCLUDE PERFETTO MODULE executorch.calls;

WITH profiled AS MATERIALIZED (
  SELECT instruction_id, max(live_bytes) AS live_bytes
  FROM et_live_bytes
  WHERE (SELECT kind FROM et_trace) = 'profile'
  GROUP BY instruction_id
)
SELECT
  t.method, t.step, t.operator, t.calls, t.total_time, t.total_time / t.calls AS mean_time,
  (SELECT time_unit FROM et_trace) AS unit, coalesce(t.live_bytes, p.live_bytes) AS live_bytes, t.module, t.source
FROM et_instruction_time AS t
LEFT JOIN profiled AS p ON p.instruction_id = t.instruction_id
ORDER BY t.total_time DESC, t.instruction_id;
