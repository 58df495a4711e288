-- The largest backend events of a method that time no known layer, per run. Units are not compared with each other.

WITH events AS (
  SELECT r.method, e.name, CAST(round(sum(e.amount * s.share)) AS INTEGER) AS amount, e.unit
  FROM et_backend_events AS e
  CROSS JOIN et_runs AS r ON r.run = e.run
  CROSS JOIN _et_run_shares AS s ON s.run = e.run
  WHERE r.method = $method AND e.layer IS NULL AND e.unit NOT IN ('bytes', 'count')
  GROUP BY e.name, e.unit
), ranked AS (
  SELECT *, row_number() OVER (PARTITION BY unit ORDER BY amount DESC, name) AS position FROM events WHERE amount > 0
)
SELECT method, name, amount, unit FROM ranked WHERE position <= $count ORDER BY unit, position;
