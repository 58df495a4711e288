-- Each execution, with the first run told apart and its load time.
-- @question slow 9
-- @example examples
-- @total duration
-- @empty This report needs an ETDump.
-- @column run The run's number in the dump, from 0, as `--runs` takes it.
-- @columns method
-- @column duration How long it took.
-- @columns unit
-- @column first_run 1 for a method's first run, which is often far slower than the rest.
-- @column load_time For a first run, how long the method took to load.
-- @column start When it began, on the dump's clock.
-- @column complete 0 if the dump ends before the run does.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT run, method, duration, unit, first_run, load_time, ts AS start, complete
FROM et_runs
ORDER BY run;
