-- Each load of a method, and anything else recorded outside an instruction.
-- @empty This report needs an ETDump.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT block, name, ts AS start, duration, (SELECT time_unit FROM et_trace) AS unit
FROM et_runtime_spans
ORDER BY block, ts, duration DESC;
