-- Each arena or device that a gate can judge, and its peak with what keeps it from being the true one.

SELECT
  u.arena_id,
  u.method,
  u.mem_id,
  u.arena AS name,
  u.planned_bytes,
  u.peak_live_bytes,
  a.peak_if_views_bytes,
  t.kind = 'profile' AND m.last_step = 0 AS is_last_moment,
  -- Every other note on a device says that something is missing from its peak.
  a.id IN (SELECT int_value FROM _et_coverage WHERE field = 'et_coverage.arena_ids_without_frees') AS lacks_frees,
  a.note AS caveat
FROM et_peak_usage AS u
CROSS JOIN et_arenas AS a ON a.id = u.arena_id
CROSS JOIN et_methods AS m ON m.method = u.method
CROSS JOIN et_trace AS t
ORDER BY u.arena_id;
