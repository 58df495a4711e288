-- Each execution, with the first run told apart and its load time.
-- @needs nothing
-- @question slow 9
-- @example examples
-- @total duration
-- @empty This report needs an ETDump.
-- @column run The run's number in the dump, from 0, as `--runs` takes it.
-- @columns method
-- @column first_run 1 for a method's first run, which is often far slower than the rest.
-- @column start When it began, on the dump's clock.
-- @column duration How long it took.
-- @column load_time For a first run, how long the method took to load.
-- @columns unit
-- @column complete 0 if the dump ends before the run does.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT run, method, first_run, ts AS start, duration, load_time, unit, complete
FROM et_runs
ORDER BY run;
