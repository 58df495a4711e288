-- Each execution, with its phase and its load time.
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
-- @column phase `prefill` or `decode` for a language model whose runs can be told apart. Otherwise `first` or `steady`.
-- @column phase_basis What told them apart: `sizes` in the dump, the `times` of the layers, or that it was `given`.
-- @column tokens How many tokens it took in, where the dump shows that.
-- @column position The position of the first of them, in a dump from `run`.

INCLUDE PERFETTO MODULE executorch.runs;

SELECT run, method, first_run, ts AS start, duration, load_time, unit, complete, phase, phase_basis, tokens, position
FROM et_runs
ORDER BY run;
