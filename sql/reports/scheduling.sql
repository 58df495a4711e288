-- What the system did with each run: running, waiting for a core or asleep, on which cores, and who displaced it.
--
-- The cells are empty for a run that the system trace does not cover.
-- @needs nothing
-- @question slow 20
-- @example tests/samples/system/seg2.pte tests/samples/system/seg2.etdump tests/samples/system/seg2.sections.perfetto-trace --runs 3-6
-- @empty This report needs an ETDump, and the system trace that was recorded with it.
-- @column run The run's number in the dump, from 0, as `--runs` takes it.
-- @columns method
-- @column start When it began, on the system trace's clock.
-- @column duration How long it took. The next three add up to this.
-- @column running_time How long the calling thread was on a core. That includes spinning while it waits for its pool.
-- @column runnable_time How long it waited for a core.
-- @column sleeping_time How long it slept, or waited for storage.
-- @column threads How many threads worked: that one, and those of its pool that ran for a tenth as long.
-- @column cpus The cores that they ran on.
-- @column mean_frequency The mean frequency of those cores while they did, in kHz.
-- @column displaced_by The processes that had a core while one of the threads waited for it, longest first.
-- @columns unit

INCLUDE PERFETTO MODULE executorch.system_scheduling;

SELECT
  run, method, ts AS start, duration, running_time, runnable_time, sleeping_time, threads, cpus, mean_frequency,
  displaced_by, 'ns' AS unit
FROM et_scheduling
ORDER BY run;
