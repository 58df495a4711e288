-- Each execution, with the first run told apart and its load time.
-- @total duration
-- @empty This report needs an ETDump.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT run, method, duration, unit, first_run, load_time, ts AS start, complete
FROM et_runs
ORDER BY run;
