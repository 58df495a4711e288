-- The table that the Perfetto UI opens a program with: the whole RAM, and then what adds up to it, largest first.
-- $size_texts is a JSON object that spells each size for people.

WITH largest_workspace AS (
  SELECT * FROM et_buffers WHERE buffer = 'workspace' ORDER BY id LIMIT 1
), total AS (
  SELECT size_bytes, basis FROM et_totals WHERE part = 'ram_total'
), items AS (
  SELECT
    0 AS section, 'all RAM' || coalesce(', predicted for ' || (SELECT coalesce(app || ' on ', '') || target FROM et_assumptions), '') AS item,
    size_bytes, basis, NULL AS peak_live_bytes, NULL AS peak_at
  FROM total
  UNION ALL
  SELECT
    1, format('%s: arena %d%s', r.method, r.mem_id, ' ' || p.name), r.size_bytes, r.basis, p.peak_live_bytes,
    'step ' || p.peak_step || coalesce(', ' || p.peak_operator, '')
  FROM et_ram AS r
  LEFT JOIN et_buffers AS p ON p.method = r.method AND p.mem_id = r.mem_id
  WHERE r.part = 'arena' AND r.is_counted
  UNION ALL
  SELECT
    1, replace(r.part, '_', ' '), r.size_bytes, r.basis, w.peak_live_bytes,
    w.method || ' step ' || w.peak_step || ', layer ' || w.peak_layer || ', ' || w.peak_operator
  FROM et_ram_parts AS r
  -- One workspace's peak says something of the part only where that workspace is all of it.
  LEFT JOIN largest_workspace AS w ON r.part = 'delegate_workspace' AND w.size_bytes = r.size_bytes
  WHERE r.part != 'arena' AND (r.size_bytes > 0 OR r.basis IN ('at least', 'unknown'))
)
SELECT
  item,
  (SELECT value FROM json_each($size_texts) WHERE key = CAST(size_bytes AS TEXT)) AS size,
  size_bytes,
  et_percent(size_bytes, (SELECT size_bytes FROM total)) AS percent,
  basis,
  peak_live_bytes,
  peak_at
FROM items
ORDER BY section, size_bytes DESC NULLS LAST, item;
