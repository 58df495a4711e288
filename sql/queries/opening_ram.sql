-- The table that the Perfetto UI opens a program with: the whole RAM, and then what adds up to it, largest first.

WITH largest_workspace AS (
  SELECT * FROM et_workspaces ORDER BY workspace_bytes DESC, instruction_id LIMIT 1
), total AS (
  SELECT size_bytes, basis FROM et_totals WHERE part = 'ram_total'
), items AS (
  SELECT
    0 AS section, 'all RAM' || coalesce(', predicted for ' || (SELECT target FROM et_assumptions), '') AS item,
    size_bytes, basis, NULL AS peak_live_bytes, NULL AS peak_at
  FROM total
  UNION ALL
  SELECT
    1, format('%s: arena %d%s', r.method, r.mem_id, ' ' || p.arena), r.size_bytes, r.basis, p.peak_live_bytes,
    'step ' || p.peak_step || coalesce(', ' || p.peak_operator, '')
  FROM et_ram AS r
  LEFT JOIN et_peak_usage AS p ON p.method = r.method AND p.mem_id = r.mem_id
  WHERE r.part = 'arena' AND r.is_counted
  UNION ALL
  SELECT
    1, replace(r.part, '_', ' '), r.size_bytes, r.basis, w.peak_live_bytes,
    w.method || ' step ' || w.step || ', layer ' || w.peak_layer || ', ' || w.peak_operator
  FROM et_ram_parts AS r
  -- One call's peak says something of the part only where that call's workspace is all of it.
  LEFT JOIN largest_workspace AS w ON r.part = 'delegate_workspace' AND w.workspace_bytes = r.size_bytes
  WHERE r.part != 'arena' AND (r.size_bytes > 0 OR r.basis IN ('at least', 'unknown'))
), scaled AS (
  SELECT
    *,
    CASE WHEN size_bytes >= 1 << 30 THEN 30 WHEN size_bytes >= 1 << 20 THEN 20 WHEN size_bytes >= 1 << 10 THEN 10 END AS shift
  FROM items
), spelled AS (
  SELECT *, 1.0 * size_bytes / (1 << shift) AS amount, CASE shift WHEN 30 THEN 'GiB' WHEN 20 THEN 'MiB' ELSE 'KiB' END AS unit
  FROM scaled
)
SELECT
  item,
  iif(shift IS NULL, size_bytes || ' B', format('%.*f %s', (amount < 100) + (amount < 10), amount, unit)) AS size,
  size_bytes,
  _et_percent(size_bytes, (SELECT size_bytes FROM total)) AS percent,
  basis,
  peak_live_bytes,
  peak_at
FROM spelled
ORDER BY section, size_bytes DESC NULLS LAST, item;
