-- Where each run ran, how fast, and what kept it waiting, from a system trace. Times are in nanoseconds.

INCLUDE PERFETTO MODULE android.cpu.cluster_type;
INCLUDE PERFETTO MODULE executorch.system_threads;
INCLUDE PERFETTO MODULE intervals.intersect;
INCLUDE PERFETTO MODULE linux.cpu.frequency;
INCLUDE PERFETTO MODULE sched.with_context;

-- The device's cores, as far as the system trace shows them.
CREATE PERFETTO TABLE et_cores(
  -- The core, in Perfetto's `cpu` table.
  ucpu JOINID(cpu.id),
  -- Its number.
  cpu LONG,
  -- The highest frequency that it had in the trace, in kHz.
  top_frequency LONG,
  -- Whether it is in the slowest of several clusters. Where the trace names none, `top_frequency` decides.
  is_slow BOOL
) AS
WITH tops AS MATERIALIZED (
  SELECT ucpu, max(freq) AS top_frequency FROM cpu_frequency_counters GROUP BY ucpu
), extremes AS (
  SELECT min(top_frequency) AS lowest, max(top_frequency) AS highest FROM tops
)
SELECT
  m.ucpu, m.cpu, t.top_frequency,
  coalesce(m.cluster_type = 'little', t.top_frequency <= 1.02 * e.lowest AND e.lowest <= 0.85 * e.highest) AS is_slow
FROM android_cpu_cluster_mapping AS m
CROSS JOIN extremes AS e
LEFT JOIN tops AS t ON t.ucpu = m.ucpu
ORDER BY m.ucpu;

CREATE PERFETTO TABLE _et_on_cores AS
SELECT id, ts, dur, ucpu, run, utid, is_caller FROM _et_working_states WHERE state = 'running' ORDER BY id;

CREATE PERFETTO TABLE _et_frequencies AS
SELECT id, ts, dur, ucpu, freq FROM cpu_frequency_counters WHERE dur > 0 AND freq > 0 AND ucpu IS NOT NULL ORDER BY id;

CREATE PERFETTO TABLE _et_run_frequencies AS
SELECT c.run, c.ucpu, c.is_caller, sum(i.dur) AS time, sum(1.0 * i.dur * f.freq) AS cycles
FROM _interval_intersect!((_et_on_cores, _et_frequencies), (ucpu)) AS i
CROSS JOIN _et_on_cores AS c ON c.id = i.id_0
CROSS JOIN _et_frequencies AS f ON f.id = i.id_1
GROUP BY c.run, c.ucpu, c.is_caller;

CREATE PERFETTO TABLE _et_waits AS
SELECT id, ts, dur, ucpu, run, utid FROM _et_working_states WHERE state = 'runnable' ORDER BY id;

CREATE PERFETTO TABLE _et_turns AS
SELECT id, ts, iif(dur < 0, (SELECT end_ts FROM et_system_trace) - ts, dur) AS dur, ucpu
FROM sched
WHERE ucpu IN (SELECT ucpu FROM _et_waits) AND utid != 0 AND dur != 0
  AND ts < (SELECT max(ts + dur) FROM _et_waits) AND (dur < 0 OR ts + dur > (SELECT min(ts) FROM _et_waits));

-- What had the core for which a working thread of a run was waiting.
CREATE PERFETTO TABLE et_displacements(
  -- The run, in `et_runs`.
  run LONG,
  -- The process that had the core. NULL for the run's own working threads.
  process STRING,
  -- The longest that it kept any one of the threads waiting.
  waiting_time LONG
) AS
WITH by_thread AS (
  SELECT
    w.run, w.utid, sum(i.dur) AS waiting_time,
    iif(own.utid IS NULL, coalesce(s.process_name, s.thread_name, 'thread ' || s.utid), NULL) AS process
  FROM _interval_intersect!((_et_waits, _et_turns), (ucpu)) AS i
  CROSS JOIN _et_waits AS w ON w.id = i.id_0
  CROSS JOIN sched_with_thread_process AS s ON s.id = i.id_1
  LEFT JOIN et_run_threads AS own ON own.run = w.run AND own.utid = s.utid
  GROUP BY w.run, w.utid, process
)
SELECT run, process, max(waiting_time) AS waiting_time
FROM by_thread
GROUP BY run, process
ORDER BY run, waiting_time DESC;

-- One row per run, with a system trace. What the trace does not show of a run is NULL.
CREATE PERFETTO TABLE et_scheduling(
  -- The run, in `et_runs`.
  run LONG,
  -- The method.
  method STRING,
  -- When it began.
  ts TIMESTAMP,
  -- How long it took. The next three add up to this.
  duration LONG,
  -- How long the calling thread was on a core.
  running_time LONG,
  -- How long it waited for one.
  runnable_time LONG,
  -- How long it slept, or waited for storage.
  sleeping_time LONG,
  -- How many threads worked, as in `et_run_threads`.
  threads LONG,
  -- The cores that they ran on, like `4,5`.
  cpus STRING,
  -- The mean frequency of those cores while they did, in kHz.
  mean_frequency LONG,
  -- The processes that kept one of them waiting for a fiftieth of the run and 0.1 ms, longest first.
  displaced_by STRING
) AS
WITH cores AS MATERIALIZED (
  SELECT run, group_concat(cpu, ',') AS cpus
  FROM (SELECT DISTINCT o.run, c.cpu FROM _et_on_cores AS o CROSS JOIN et_cores AS c ON c.ucpu = o.ucpu ORDER BY 1, 2)
  GROUP BY run
), speeds AS MATERIALIZED (
  SELECT run, CAST(round(sum(cycles) / sum(time)) AS INTEGER) AS mean_frequency FROM _et_run_frequencies GROUP BY run
)
SELECT
  r.run, r.method, r.ts, r.duration, t.running_time, t.runnable_time, t.sleeping_time,
  nullif((SELECT count() FROM et_run_threads AS each_thread WHERE each_thread.run = r.run), 0) AS threads,
  c.cpus, s.mean_frequency,
  (
    SELECT group_concat(d.process, ', ')
    FROM et_displacements AS d
    WHERE d.run = r.run AND d.waiting_time >= max(100000, r.duration / 50)
  ) AS displaced_by
FROM et_system_trace
CROSS JOIN et_runs AS r
LEFT JOIN et_run_threads AS t ON t.run = r.run AND t.is_caller
LEFT JOIN cores AS c ON c.run = r.run
LEFT JOIN speeds AS s ON s.run = r.run
ORDER BY r.run;
