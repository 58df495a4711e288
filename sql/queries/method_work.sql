-- The multiply-accumulates of each method that has any, with each instruction counted once.

SELECT
  method, sum(macs) AS macs, max(macs IS NULL) AS is_lower_bound, max(dynamic AND macs > 0) AS is_at_bounds,
  method IN (SELECT method FROM et_instructions WHERE kind = 'jump') AS has_control_flow
FROM et_compute
GROUP BY method
HAVING sum(macs) > 0
ORDER BY min(instruction_id);
