-- What a process holds once, however many programs use it: by key, as much as this program needs of each.

SELECT
  extract_arg(arg_set_id, 'et_ram_need.part') AS part, extract_arg(arg_set_id, 'et_ram_need.shared_as') AS key,
  max(extract_arg(arg_set_id, 'et_ram_need.size_bytes')) AS size_bytes
FROM slice
WHERE category = 'et_ram_need' AND part IN ('delegate_workspace', 'fast_scratch') AND key IS NOT NULL
  AND extract_arg(arg_set_id, 'et_ram_need.method') IN (SELECT method FROM et_methods)
GROUP BY part, key
UNION ALL
SELECT 'packed_weights', l.cache_key, max(l.packed_bytes)
FROM et_layers AS l, et_assumptions AS a
WHERE l.cache_key IS NOT NULL AND a.weight_cache = 'on' AND a.packed_file = 'off'
GROUP BY l.cache_key;
