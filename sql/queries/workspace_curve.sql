-- The most live bytes of one workspace in each of at most $points equal spans of layers.

WITH layers AS (
  SELECT layer, live_bytes, count() OVER () AS layer_count
  FROM et_workspace_live_bytes
  WHERE instruction_id = $instruction_id
)
SELECT max(live_bytes) AS live_bytes
FROM layers
GROUP BY layer * min($points, layer_count) / layer_count
ORDER BY min(layer);
