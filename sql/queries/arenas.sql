-- Each arena's peak with its method's span of steps, largest first.

SELECT
  u.arena_id, u.method, u.mem_id, u.arena AS name, a.device, u.planned_bytes, u.peak_live_bytes,
  u.peak_step, u.peak_operator, u.peak_module, u.peak_source, m.first_step, m.last_step
FROM et_peak_usage AS u
CROSS JOIN et_arenas AS a ON a.id = u.arena_id
CROSS JOIN et_methods AS m ON m.method = u.method
ORDER BY coalesce(u.planned_bytes, u.peak_live_bytes) DESC, u.arena_id;
