-- Time by instruction, in program order, summed over all runs.
-- @total total_time
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.

INCLUDE PERFETTO MODULE executorch.calls;

SELECT
  method, step, operator, calls, total_time, self_time, total_time / calls AS mean_time, max_time,
  (SELECT time_unit FROM et_trace) AS unit, module, source
FROM et_instruction_time
ORDER BY instruction_id;
