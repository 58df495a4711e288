-- The points of the roofline, slowest first, each with the two roofs.

SELECT
  c.operator, c.step, c.layer, c.source, 1.0 * c.macs / c.moved_bytes AS macs_per_byte, r.macs_per_time,
  c.macs / r.macs_per_time AS time, r.limited_by, r.percent_of_best, b.macs_per_time AS best_macs_per_time,
  b.bytes_per_time AS best_bytes_per_time
FROM et_rates AS r
CROSS JOIN et_compute AS c ON c.instruction_id = r.instruction_id AND c.layer IS r.layer
CROSS JOIN et_best_rates AS b
WHERE c.macs > 0
ORDER BY time DESC, c.instruction_id, c.layer
LIMIT 1000;
