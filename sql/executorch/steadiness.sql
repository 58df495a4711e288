-- Runs that stalled, drifted or fell into groups. A prefill's runs differ in length and position, so only their stalls count.

INCLUDE PERFETTO MODULE executorch.work;

-- Each run against the best that its work usually does in one call. The gaps between instructions count as work.
-- A stall is time lost in a few places. Where most of the work is slow, only runs too few to be a group count as stalled.
CREATE PERFETTO TABLE _et_run_stalls AS
WITH work AS MATERIALIZED (
  SELECT run, series, instruction_id, coalesce(layer, -1) AS layer, calls, duration FROM _et_run_work WHERE is_counted AND calls > 0
  UNION ALL SELECT run, series, -1, -1, 1, max(0, duration) FROM _et_run_gaps
), usual AS MATERIALIZED (
  SELECT
    series, instruction_id, layer,
    iif(count() <= 4, min(1.0 * duration / calls), percentile(1.0 * duration / calls, 25)) AS call_time
  FROM work
  GROUP BY series, instruction_id, layer
), compared AS (
  SELECT
    w.run, w.duration, w.duration - w.calls * u.call_time AS excess, w.duration >= 3 * t.tick AS is_measurable,
    (w.duration + t.tick) / (w.calls * u.call_time + t.tick) AS ratio
  FROM work AS w
  CROSS JOIN usual AS u ON u.series = w.series AND u.instruction_id = w.instruction_id AND u.layer = w.layer
  CROSS JOIN _et_resolution AS t
), sums AS (
  SELECT
    run, percentile(iif(is_measurable, ratio, NULL), 50) AS pace, sum(is_measurable) AS places,
    sum(is_measurable AND ratio > 3) AS slow_places, sum(iif(ratio > 3, excess, 0)) AS excess
  FROM compared
  GROUP BY run
), lost AS (
  SELECT
    r.run, r.series, r.phase, r.duration, s.pace,
    CASE
      WHEN s.slow_places <= max(1, s.places / 2) AND 5 * s.excess >= r.duration THEN s.excess
      WHEN r.duration > 2 * m.time_per_run
        AND sum(r.duration > 2 * m.time_per_run) OVER (PARTITION BY r.series) < max(3, m.counted_runs / 5)
        THEN r.duration - m.time_per_run
    END AS time
  FROM sums AS s
  CROSS JOIN _et_series_runs AS r ON r.run = s.run
  CROSS JOIN et_method_time AS m ON m.series = r.series
  WHERE r.phase IS NOT 'prefill' AND r.duration > 0
)
SELECT l.run, l.series, l.phase, l.duration, l.pace, iif(l.time >= 100 * t.tick, l.time, 0) AS stall_time
FROM lost AS l, _et_resolution AS t
ORDER BY l.run;

-- Attention grows from one chunk of a prompt to the next, at most threefold, and a longer chunk slows most of the work.
-- So in a prefill, a stall takes four times as long as in the runs on either side, and as much of its own run does.
CREATE PERFETTO TABLE _et_prefill_stalls AS
WITH work AS (
  SELECT
    run, is_counted, duration, t.tick,
    max(coalesce(lag(duration) OVER runs, lead(duration) OVER runs), coalesce(lead(duration) OVER runs, 0)) AS beside
  FROM _et_run_work, _et_resolution AS t
  WHERE series IN (SELECT series FROM et_method_time WHERE phase = 'prefill')
  WINDOW runs AS (PARTITION BY instruction_id, layer ORDER BY run)
), ratios AS MATERIALIZED (
  SELECT *, (duration + tick) / (beside + tick) AS ratio FROM work WHERE is_counted AND beside IS NOT NULL AND duration >= 3 * tick
), paces AS MATERIALIZED (
  SELECT run, max(1, percentile(ratio, 75)) AS pace FROM ratios GROUP BY run
), lost AS MATERIALIZED (
  SELECT w.run, sum(w.duration - p.pace * w.beside) AS time
  FROM ratios AS w
  CROSS JOIN paces AS p ON p.run = w.run
  WHERE w.ratio > 4 * p.pace
  GROUP BY w.run
)
SELECT r.run, r.series, r.duration, iif(5 * l.time >= r.duration AND l.time >= 100 * t.tick, l.time, 0) AS stall_time
FROM _et_series_runs AS r
CROSS JOIN _et_resolution AS t
LEFT JOIN lost AS l ON l.run = r.run
WHERE r.phase = 'prefill' AND r.is_counted;

-- The run that best parts the earlier times from the later ones. The median of three neighbours hides a single stall.
CREATE PERFETTO TABLE _et_turning_runs AS
WITH neighbours AS (
  SELECT
    run, series, duration AS own, coalesce(lag(duration) OVER runs, lead(duration, 2) OVER runs) AS earlier,
    coalesce(lead(duration) OVER runs, lag(duration, 2) OVER runs) AS later
  FROM _et_run_stalls
  WINDOW runs AS (PARTITION BY series ORDER BY run)
), smoothed AS (
  SELECT run, series, ln(max(min(earlier, own), min(max(earlier, own), later))) AS level FROM neighbours
), sums AS (
  SELECT
    run, series, row_number() OVER runs - 1 AS runs_before, count() OVER whole AS runs,
    sum(level) OVER runs - level AS sum_before, avg(level) OVER whole AS mean
  FROM smoothed
  WINDOW runs AS (PARTITION BY series ORDER BY run), whole AS (PARTITION BY series)
)
SELECT series, run, max(abs(sum_before - runs_before * mean) / sqrt(1.0 * runs_before * (runs - runs_before))) AS contrast
FROM sums
WHERE runs >= 8 AND min(runs_before, runs - runs_before) >= max(3, runs / 20)
GROUP BY series
ORDER BY series;

-- The two sides differ by a fifth, and their middle halves lie apart. Attention alone slows down as a decode goes on, so
-- there most of the work must have changed.
CREATE PERFETTO TABLE _et_drifts AS
WITH sides AS MATERIALIZED (
  SELECT
    r.series, r.phase, t.run AS turning_run, r.run >= t.run AS is_after, count() AS runs, percentile(r.pace, 50) AS pace,
    percentile(r.duration, 25) AS p25, percentile(r.duration, 50) AS p50, percentile(r.duration, 75) AS p75
  FROM _et_run_stalls AS r
  CROSS JOIN _et_turning_runs AS t ON t.series = r.series
  GROUP BY r.series, r.run >= t.run
)
SELECT
  a.series, a.turning_run AS from_run, a.runs, b.p50 AS usual_time, a.p50 AS other_time,
  abs(a.p50 - b.p50) * iif(a.p50 > b.p50, a.runs, b.runs) AS lost_time
FROM sides AS a
CROSS JOIN sides AS b ON b.series = a.series AND NOT b.is_after
WHERE a.is_after AND max(a.p50 / b.p50, b.p50 / a.p50) >= 1.2 AND (a.p25 > b.p75 OR b.p25 > a.p75)
  AND (a.phase IS NULL OR max(a.pace / b.pace, b.pace / a.pace) >= 1.2);

-- In order of length, and without their stalls, the runs jump by three tenths with a fifth of them on each side.
CREATE PERFETTO TABLE _et_run_groups AS
WITH runs AS MATERIALIZED (
  SELECT run, series, duration FROM _et_run_stalls WHERE stall_time = 0 AND series NOT IN (SELECT series FROM _et_drifts)
), ranked AS (
  SELECT
    series, duration, 1.0 * duration / lag(duration) OVER shorter AS jump, row_number() OVER shorter - 1 AS runs_below,
    count() OVER (PARTITION BY series) AS runs
  FROM runs
  WINDOW shorter AS (PARTITION BY series ORDER BY duration)
), jumps AS MATERIALIZED (
  SELECT series, duration, max(jump) AS jump
  FROM ranked
  WHERE runs >= 8 AND min(runs_below, runs - runs_below) >= max(3, runs / 5) AND jump >= 1.3
  GROUP BY series
)
SELECT
  r.series, min(iif(r.duration >= j.duration, r.run, NULL)) AS from_run, sum(r.duration >= j.duration) AS runs,
  percentile(iif(r.duration < j.duration, r.duration, NULL), 50) AS usual_time,
  percentile(iif(r.duration >= j.duration, r.duration, NULL), 50) AS other_time
FROM runs AS r
CROSS JOIN jumps AS j ON j.series = r.series
GROUP BY r.series;

-- One row for each way in which the runs behind a median were not alike.
CREATE PERFETTO TABLE et_unsteady_runs(
  -- The method.
  method STRING,
  -- As in `et_method_time`.
  phase STRING,
  -- Its row in `et_method_time`.
  series LONG,
  -- `stall`, `drift` or `groups`.
  kind STRING,
  -- The first run that stalled, the first after the change, or the first of the slower group.
  from_run LONG,
  -- How many runs stalled, came after the change, or are in the slower group.
  runs LONG,
  -- The median run without its stalls, before the change, or of the faster group.
  usual_time LONG,
  -- The longest stalled run, or the median after the change or of the slower group.
  other_time LONG,
  -- The share of these runs' time that was lost.
  percent DOUBLE,
  -- The same in words.
  description STRING
) AS
WITH judged AS MATERIALIZED (
  SELECT run, series, duration, stall_time FROM _et_run_stalls UNION ALL SELECT * FROM _et_prefill_stalls
), stalls AS (
  SELECT
    series, min(iif(stall_time > 0, run, NULL)) AS from_run, sum(stall_time > 0) AS runs,
    percentile(duration - stall_time, 50) AS usual_time, max(iif(stall_time > 0, duration, NULL)) AS other_time,
    sum(stall_time) AS lost_time
  FROM judged
  WHERE series NOT IN (SELECT series FROM _et_drifts)
  GROUP BY series
  HAVING sum(stall_time) > 0
), found AS (
  SELECT 'stall' AS kind, * FROM stalls
  UNION ALL SELECT 'drift', * FROM _et_drifts
  UNION ALL SELECT 'groups', *, (other_time - usual_time) * runs FROM _et_run_groups
), worded AS (
  SELECT
    f.*, m.method, m.phase, coalesce(m.phase || ' runs', 'runs') AS noun, m.counted_runs,
    printf(iif(f.other_time < f.usual_time, '%.2f', '%.1f'), 1.0 * f.other_time / max(1, f.usual_time)) || ' times as long' AS ratio,
    (SELECT sum(r.duration) FROM judged AS r WHERE r.series = f.series) AS whole_time
  FROM found AS f
  CROSS JOIN et_method_time AS m ON m.series = f.series
)
SELECT
  method, phase, series, kind, from_run, runs, CAST(round(usual_time) AS INTEGER) AS usual_time,
  CAST(round(other_time) AS INTEGER) AS other_time, round(100.0 * lost_time / whole_time, 1) AS percent,
  CASE
    WHEN kind = 'drift' THEN 'From run ' || from_run || ' on, ' || noun || ' take ' || ratio
    WHEN kind = 'groups' THEN
      'The ' || noun || ' fall into two groups: ' || runs || ' of ' || counted_runs || ', from run ' || from_run || ' on, take ' || ratio
    WHEN runs = 1 THEN 'Run ' || from_run || ' stalled and took ' || ratio || ', as on a busy machine'
    ELSE
      runs || ' of ' || counted_runs || ' ' || noun || ' stalled, from run ' || from_run || ' on, and took up to ' || ratio
        || ', as on a busy machine'
  END AS description
FROM worded
ORDER BY series, kind;

-- Where the same work stalled in half of the runs, as one stall in two runs does, even its median holds a stall.
CREATE PERFETTO TABLE _et_stalled_medians AS
WITH work AS (
  SELECT series, percentile(1.0 * duration / calls, 50) AS median, min(1.0 * duration / calls) AS least
  FROM _et_run_work
  WHERE is_counted AND calls > 0 AND series IN (SELECT series FROM et_unsteady_runs WHERE kind = 'stall')
  GROUP BY series, instruction_id, layer
)
SELECT m.method
FROM work AS w
CROSS JOIN et_method_time AS m ON m.series = w.series
WHERE m.is_main_phase
GROUP BY w.series
HAVING 20 * max(iif(w.median > 3 * w.least, w.median - w.least, 0)) >= sum(w.median);
