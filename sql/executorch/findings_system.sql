-- Rules about what a system trace shows. Each row has a method, a percent, a finding and advice.

INCLUDE PERFETTO MODULE executorch.findings_shares;
INCLUDE PERFETTO MODULE executorch.system_scheduling;

-- These causes come and go, so each is a share of all the runs whose scheduling is known, and not of a typical one.
CREATE PERFETTO TABLE _et_scheduled_methods AS
SELECT method, count() AS runs, sum(duration) AS duration
FROM et_scheduling
WHERE running_time IS NOT NULL
GROUP BY method;

CREATE PERFETTO FUNCTION _et_in_runs(some LONG, runs LONG)
RETURNS STRING AS
SELECT ' in ' || $some || ' of ' || _et_count_of($runs, 'run');

CREATE PERFETTO VIEW _et_finding_displaced AS
SELECT
  m.method, 100.0 * sum(d.waiting_time) / m.duration AS percent,
  'Displaced by ' || d.process || _et_in_runs(count(), m.runs) || ', for up to '
    || printf('%.1f', max(d.waiting_time) / 1e6) || ' ms' AS finding,
  'Raise the priority of the threads that run the model, or keep that work from running meanwhile; see the scheduling report'
    AS advice
FROM et_displacements AS d
CROSS JOIN et_scheduling AS s ON s.run = d.run
CROSS JOIN _et_scheduled_methods AS m ON m.method = s.method
WHERE d.process IS NOT NULL AND d.waiting_time >= max(100000, s.duration / 50)
GROUP BY m.method, d.process;

CREATE PERFETTO TABLE _et_slow_turns AS
SELECT o.run, o.utid, o.is_caller, sum(o.dur) AS time
FROM _et_on_cores AS o
CROSS JOIN et_cores AS c ON c.ucpu = o.ucpu
WHERE c.is_slow
GROUP BY o.run, o.utid;

-- Runs in which the calling thread spent a quarter of its running time there. A thread often starts on one, and moves.
CREATE PERFETTO VIEW _et_finding_slow_cores AS
SELECT
  m.method, 100.0 * sum(t.time) / m.duration AS percent,
  'The calling thread ran on the slow cores (' || (SELECT group_concat(cpu, ',') FROM et_cores WHERE is_slow) || ')'
    || _et_in_runs(count(), m.runs) AS finding,
  'Call from a foreground thread of high priority, and give it a performance hint or an affinity for the fast cores' AS advice
FROM _et_slow_turns AS t
CROSS JOIN et_scheduling AS s ON s.run = t.run
CROSS JOIN _et_scheduled_methods AS m ON m.method = s.method
WHERE t.is_caller AND 4 * t.time >= s.running_time
GROUP BY m.method;

-- Runs at 85% or less of an earlier run's frequency on cores of the same kind, so that a move is no fall.
CREATE PERFETTO VIEW _et_finding_frequency_fell AS
WITH by_kind AS (
  SELECT f.run, c.is_slow, c.top_frequency, sum(f.time) AS time, sum(f.cycles) / sum(f.time) AS frequency
  FROM _et_run_frequencies AS f
  CROSS JOIN et_cores AS c ON c.ucpu = f.ucpu
  WHERE f.is_caller
  GROUP BY f.run, c.is_slow, c.top_frequency
), compared AS (
  SELECT *, max(frequency) OVER (PARTITION BY is_slow, top_frequency ORDER BY run) AS earlier FROM by_kind
)
SELECT
  m.method, 100.0 * sum(c.time * (1 - c.frequency / c.earlier)) / m.duration AS percent,
  printf('The frequency fell from %.2f to %.2f GHz', sum(c.earlier * c.time) / sum(c.time) / 1e6, sum(c.frequency * c.time) / sum(c.time) / 1e6)
    || _et_in_runs(count(DISTINCT c.run), m.runs) || ', first in run ' || min(c.run) AS finding,
  'If it stays low under load, the device is hot or saves power: use fewer threads or run less often. '
    || 'If it falls in pauses, give a performance hint' AS advice
FROM compared AS c
CROSS JOIN et_scheduling AS s ON s.run = c.run
CROSS JOIN _et_scheduled_methods AS m ON m.method = s.method
WHERE c.frequency <= 0.85 * c.earlier
GROUP BY m.method;

-- At stake is the longest that one thread spent on a slow core or waited for the others, since all wait for the last.
CREATE PERFETTO VIEW _et_finding_too_many_threads AS
WITH cores AS (
  SELECT count() - coalesce(sum(is_slow), 0) AS fast, coalesce(max(is_slow), 0) AS has_slow FROM et_cores
), held_up AS (
  SELECT run, max(time) AS time
  FROM (SELECT run, time FROM _et_slow_turns UNION ALL SELECT run, waiting_time FROM et_displacements WHERE process IS NULL)
  GROUP BY run
)
SELECT
  m.method, 100.0 * sum(h.time) / m.duration AS percent,
  max(s.threads) || ' threads worked, but there ' || iif(c.fast = 1, 'is', 'are') || ' only '
    || _et_count_of(c.fast, iif(c.has_slow, 'fast core', 'core')) || ',' || _et_in_runs(count(), m.runs) AS finding,
  'Set the thread pool to ' || _et_count_of(c.fast, 'thread') || ' or fewer, and compare' AS advice
FROM cores AS c
CROSS JOIN held_up AS h
CROSS JOIN et_scheduling AS s ON s.run = h.run
CROSS JOIN _et_scheduled_methods AS m ON m.method = s.method
WHERE s.threads > c.fast
GROUP BY m.method;
