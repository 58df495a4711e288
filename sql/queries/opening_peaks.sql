-- The table that the Perfetto UI opens a profile with: each device's peak, largest first.

SELECT coalesce(name, device, 'arena ' || mem_id) AS memory, peak_live_bytes, peak_step, peak_operator, note
FROM et_buffers
ORDER BY id;
