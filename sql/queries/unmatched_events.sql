-- The largest backend events of a method that time no known layer, per run. Units are not compared with each other.

WITH amounts AS (
  SELECT run, name, amount, unit FROM et_backend_events WHERE layer IS NULL AND unit NOT IN ('bytes', 'count')
  -- An event that holds others counts without them.
  UNION ALL SELECT run, name, -held_time, (SELECT time_unit FROM et_trace) FROM _et_held_time
), counted AS MATERIALIZED (
  SELECT run FROM _et_series_runs WHERE method = $method AND phase IS $phase AND is_counted
), sums AS MATERIALIZED (
  SELECT name, unit, run, sum(amount) AS amount FROM amounts WHERE run IN (SELECT run FROM counted) GROUP BY name, unit, run
), events AS (
  SELECT n.name, CAST(round(percentile(coalesce(s.amount, 0), 50)) AS INTEGER) AS amount, n.unit
  FROM (SELECT DISTINCT name, unit FROM sums) AS n
  CROSS JOIN counted AS r
  LEFT JOIN sums AS s ON s.name = n.name AND s.unit = n.unit AND s.run = r.run
  GROUP BY n.name, n.unit
), ranked AS (
  SELECT *, row_number() OVER (PARTITION BY unit ORDER BY amount DESC, name) AS position FROM events WHERE amount > 0
)
SELECT name, amount, unit FROM ranked WHERE position <= $count ORDER BY unit, position;
