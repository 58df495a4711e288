-- The largest backend events of a method that time no known layer, per run. Units are not compared with each other.

WITH amounts AS (
  SELECT run, name, amount, unit FROM et_backend_events WHERE layer IS NULL AND unit NOT IN ('bytes', 'count')
  -- An event that holds others counts without them.
  UNION ALL SELECT run, name, -held_time, (SELECT time_unit FROM et_trace) FROM _et_held_time
), events AS (
  SELECT a.name, CAST(round(sum(a.amount * s.share)) AS INTEGER) AS amount, a.unit
  FROM amounts AS a
  CROSS JOIN et_runs AS r ON r.run = a.run
  CROSS JOIN _et_run_shares AS s ON s.run = a.run
  WHERE r.method = $method
  GROUP BY a.name, a.unit
), ranked AS (
  SELECT *, row_number() OVER (PARTITION BY unit ORDER BY amount DESC, name) AS position FROM events WHERE amount > 0
)
SELECT name, amount, unit FROM ranked WHERE position <= $count ORDER BY unit, position;
