-- The table that the Perfetto UI opens a profile with: each device's peak, largest first.

SELECT coalesce(p.arena, a.device, 'arena ' || p.mem_id) AS memory, p.peak_live_bytes, p.peak_step, p.peak_operator, p.note
FROM et_peak_usage AS p
CROSS JOIN et_arenas AS a ON a.id = p.arena_id
ORDER BY p.peak_live_bytes DESC, p.arena_id;
