-- Time by module, summed over all runs.
--
-- total_time includes the modules inside it. self_time does not, so that column adds up.
-- @total self_time
-- @empty This report needs an ETDump with operator events, or a PyTorch profile.

INCLUDE PERFETTO MODULE executorch.calls;

WITH RECURSIVE spent(method, module, total_time, self_time) AS (
  SELECT method, module, sum(total_time), sum(total_time) FROM et_instruction_time GROUP BY method, module
  UNION ALL
  -- Trimming every character but the dot takes the last name off a path.
  SELECT method, rtrim(rtrim(module, replace(module, '.', '')), '.'), total_time, 0 FROM spent WHERE module != ''
)
SELECT
  method, _et_module_label(module) AS module, sum(total_time) AS total_time, sum(self_time) AS self_time,
  (SELECT time_unit FROM et_trace) AS unit
FROM spent
GROUP BY method, spent.module
ORDER BY total_time DESC, module;
