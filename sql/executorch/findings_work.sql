-- Rules about how fast the work is done. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_patterns;
INCLUDE PERFETTO MODULE executorch.findings_shares;
INCLUDE PERFETTO MODULE executorch.roofline;
INCLUDE PERFETTO MODULE executorch.steadiness;

-- Products and convolutions that reach under a quarter of the dump's best rate.
-- A kernel that another rule explains, such as one that fell back, is left to that rule.
CREATE PERFETTO TABLE _et_slow_work AS
WITH times AS MATERIALIZED (
  SELECT instruction_id, layer, time_per_run FROM et_whole_time WHERE is_main_phase
)
SELECT c.*, t.time_per_run, r.percent_of_best
FROM et_rates AS r
CROSS JOIN et_compute AS c ON c.instruction_id = r.instruction_id AND c.layer IS r.layer
CROSS JOIN times AS t ON t.instruction_id = r.instruction_id AND t.layer IS r.layer
WHERE c.macs > 0 AND r.percent_of_best < 25
  AND (c.layer IS NOT NULL OR c.instruction_id NOT IN (SELECT instruction_id FROM _et_pattern_instructions));

CREATE PERFETTO VIEW _et_finding_slow_for_size AS
SELECT
  method, NULL AS buffer_id, 'time' AS resource, sum(moved_bytes) AS size_bytes, sum(time_per_run) AS time, NULL AS saving,
  operator || _et_at_line(source) || ' is slow for its size: it reaches '
    || max(1, CAST(round(sum(percent_of_best * time_per_run) / sum(time_per_run)) AS INTEGER))
    || '% of the best rate in this dump' AS finding,
  'Give it a multiple of 16 channels in each group, which costs little more time, and the type of the fast layers; '
    || 'the compute report lists them all' AS advice
FROM _et_slow_work
GROUP BY method, operator, source;

-- At stake is the share of the runs' time that was lost.
CREATE PERFETTO VIEW _et_finding_unsteady_runs AS
SELECT
  method, percent, description AS finding,
  CASE kind
    WHEN 'stall' THEN 'Record again on an idle device, with no more threads than it has fast cores'
    WHEN 'drift' THEN 'Look for heat, a change of core or frequency, or other inputs. Time each side with --runs'
    ELSE 'Look for runs on the slow cores, or for inputs of two sizes. Time each group with --runs'
  END AS advice
FROM et_unsteady_runs;
