-- What the threads of the app did during each run, from a system trace. Times are in nanoseconds.

INCLUDE PERFETTO MODULE executorch.system;
INCLUDE PERFETTO MODULE intervals.intersect;

CREATE PERFETTO TABLE _et_called_runs AS
SELECT r.run AS id, r.ts, r.duration AS dur, r.method, c.utid, c.upid
FROM et_callers AS c
CROSS JOIN et_runs AS r ON r.run = c.run
WHERE r.duration > 0
ORDER BY id;

CREATE PERFETTO TABLE _et_app_threads AS
SELECT utid, name FROM thread WHERE upid IN (SELECT upid FROM _et_called_runs) OR utid IN (SELECT utid FROM _et_called_runs);

-- A thread that waits is given the core that it waits for: the one that it was put off, or else its next.
CREATE PERFETTO TABLE _et_app_states AS
WITH states AS (
  SELECT
    id, ts, utid, ucpu,
    iif(dur < 0, (SELECT end_ts FROM et_system_trace) - ts, dur) AS dur,
    CASE WHEN state = 'Running' THEN 'running' WHEN state IN ('R', 'R+') THEN 'runnable' ELSE 'sleeping' END AS state
  FROM thread_state
  WHERE utid IN (SELECT utid FROM _et_app_threads)
), placed AS (
  SELECT id, ts, dur, utid, state, CASE state
    WHEN 'running' THEN ucpu
    WHEN 'runnable' THEN iif(lag(state) OVER in_order = 'running', lag(ucpu) OVER in_order, lead(ucpu) OVER in_order)
  END AS ucpu
  FROM states
  WINDOW in_order AS (PARTITION BY utid ORDER BY ts, id)
)
SELECT * FROM placed WHERE dur > 0 ORDER BY id;

CREATE PERFETTO TABLE _et_states_in_runs AS
SELECT r.id AS run, i.ts, i.dur, s.utid, s.state, s.ucpu, s.utid = r.utid AS is_caller
FROM _interval_intersect!((_et_called_runs, _et_app_states), ()) AS i
CROSS JOIN _et_called_runs AS r ON r.id = i.id_0
CROSS JOIN _et_app_states AS s ON s.id = i.id_1;

-- Only for the runs in which the calling thread's state is known throughout.
CREATE PERFETTO TABLE _et_thread_times AS
WITH sums AS MATERIALIZED (
  SELECT
    run, utid, is_caller, sum(dur) AS known_time, sum(iif(state = 'running', dur, 0)) AS running_time,
    sum(iif(state = 'runnable', dur, 0)) AS runnable_time, sum(iif(state = 'sleeping', dur, 0)) AS sleeping_time
  FROM _et_states_in_runs
  GROUP BY run, utid
)
SELECT *
FROM sums
WHERE run IN (
  SELECT s.run FROM sums AS s CROSS JOIN _et_called_runs AS r ON r.id = s.run WHERE s.is_caller AND s.known_time >= r.dur
)
ORDER BY run;

-- The threads that work for the model, as against those that draw the screen meanwhile. A pool's threads inherit the
-- name of the thread that made them. Any other must be twice as busy during the runs as between them.
CREATE PERFETTO TABLE _et_pool_threads AS
WITH span AS MATERIALIZED (
  SELECT min(ts) AS starts, max(ts + dur) AS ends, sum(dur) AS in_runs, max(ts + dur) - min(ts) - sum(dur) AS between_runs
  FROM _et_called_runs
), busy AS MATERIALIZED (
  SELECT s.utid, sum(max(0, min(s.ts + s.dur, span.ends) - max(s.ts, span.starts))) AS time
  FROM span
  CROSS JOIN _et_app_states AS s
  WHERE s.state = 'running'
  GROUP BY s.utid
), inside AS MATERIALIZED (
  SELECT utid, sum(dur) AS time FROM _et_states_in_runs WHERE state = 'running' GROUP BY utid
)
SELECT t.utid
FROM span
CROSS JOIN inside AS i
CROSS JOIN busy AS b ON b.utid = i.utid
CROSS JOIN thread AS t ON t.id = i.utid
WHERE t.name IN (SELECT name FROM _et_app_threads WHERE utid IN (SELECT utid FROM _et_called_runs))
  OR 1.0 * i.time * span.between_runs >= 2.0 * (b.time - i.time) * span.in_runs
  -- With no pauses to tell by, it must be busy for most of the time.
  OR (10 * span.between_runs < span.in_runs AND 2 * i.time >= span.in_runs);

-- The threads that worked in each run: the one that called it, and those of its pool that ran for a tenth as long.
CREATE PERFETTO TABLE et_run_threads(
  -- The run, in `et_runs`.
  run LONG,
  -- The thread, in Perfetto's `thread` table.
  utid JOINID(thread.id),
  -- Whether it called the run.
  is_caller BOOL,
  -- How long it was on a core. A thread that spins while it waits for another is.
  running_time LONG,
  -- How long it waited for a core.
  runnable_time LONG,
  -- How long it slept, or waited for storage.
  sleeping_time LONG
) AS
SELECT t.run, t.utid, t.is_caller, t.running_time, t.runnable_time, t.sleeping_time
FROM _et_thread_times AS t
CROSS JOIN _et_thread_times AS caller ON caller.run = t.run AND caller.is_caller
WHERE t.is_caller OR (t.utid IN (SELECT utid FROM _et_pool_threads) AND 10 * t.running_time > caller.running_time)
ORDER BY t.run, t.utid;

CREATE PERFETTO TABLE _et_working_states AS
SELECT row_number() OVER () AS id, s.*
FROM _et_states_in_runs AS s
CROSS JOIN et_run_threads AS t ON t.run = s.run AND t.utid = s.utid
WHERE s.ucpu IS NOT NULL;
