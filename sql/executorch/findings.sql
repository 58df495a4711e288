-- What is worth acting on. See docs/findings.md.

INCLUDE PERFETTO MODULE executorch.findings_needed;
INCLUDE PERFETTO MODULE executorch.findings_rules;
INCLUDE PERFETTO MODULE executorch.findings_system;

-- The rules about time that runs lost, in the shape of `et_findings`.
CREATE PERFETTO TABLE _et_lost_time_findings AS
SELECT
  rule, method, NULL AS buffer_id, NULL AS buffer, NULL AS mem_id, 0 AS is_fault, 'time' AS resource,
  round(percent, 1) AS percent, NULL AS size_bytes, NULL AS saving, finding, advice, 2 AS priority
FROM (
  SELECT 'unsteady_runs' AS rule, * FROM _et_finding_unsteady_runs
  UNION ALL SELECT 'displaced', * FROM _et_finding_displaced
  UNION ALL SELECT 'slow_cores', * FROM _et_finding_slow_cores
  UNION ALL SELECT 'frequency_fell', * FROM _et_finding_frequency_fell
  UNION ALL SELECT 'too_many_threads', * FROM _et_finding_too_many_threads
)
WHERE percent >= 2;

-- The few things that matter for this model, each with its share and what to try.
CREATE PERFETTO TABLE et_findings(
  -- A name that stays when the wording changes, like `float_weights`.
  rule STRING,
  -- The method. NULL for the file as a whole.
  method STRING,
  -- The buffer that it concerns, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- `arena`, `workspace` or `device`.
  buffer STRING,
  -- That buffer's mem_id.
  mem_id LONG,
  -- Whether something is wrong, and not merely large.
  is_fault BOOL,
  -- `ram`, `flash` or `time`.
  resource STRING,
  -- Its share of all the RAM, of the flash, or of the time that its method's instructions take in a run, which
  -- for a language model is a decode. For `unsteady_runs` and a system trace's rules, the share of the runs' time that was lost.
  -- NULL for time that no dump measured.
  percent DOUBLE,
  -- The bytes at stake. For time, those that the work writes in a run. NULL for those rules.
  size_bytes LONG,
  -- About the most that the advice saves: bytes, or time per run in `et_trace.time_unit`. NULL if it promises none.
  saving LONG,
  -- What was found.
  finding STRING,
  -- What to try. For `needed`, why it is needed.
  advice STRING,
  -- What comes first, whatever its share: 0 for a fault, 1 for a cause of other findings, 2 for most, 3 for float
  -- weights that hardly count in the RAM, and 4 for `needed`.
  priority LONG
) AS
WITH compared AS (
  -- What costs both RAM and time is listed under the larger share, and names the other.
  SELECT
    *, first_value(resource) OVER (alike ORDER BY percent DESC NULLS FIRST, resource) AS main_resource,
    sum(iif(resource = 'ram', percent, NULL)) OVER alike AS ram_percent,
    sum(iif(resource = 'ram', saving, NULL)) OVER alike AS ram_saving,
    max(iif(resource = 'time', percent, NULL)) OVER alike AS time_percent
  FROM _et_notable_rows
  WINDOW alike AS (PARTITION BY rule, method, finding)
), listed AS (
  SELECT
    rule, method, buffer_id, buffer, mem_id, is_fault, resource, percent, size_bytes, saving, finding, advice,
    iif(
      resource = 'time',
      _et_also(ram_percent, 'RAM') || coalesce(', of which ' || _et_size(ram_saving) || ' can go', ''),
      _et_also(time_percent, 'time')
    ) AS other_share,
    CASE
      WHEN is_fault THEN 0
      WHEN rule = 'no_delegate' OR (resource = 'time' AND time IS NULL) OR (rule = 'repeated_packing' AND percent > 20) THEN 1
      -- These are listed as flash because they are next to nothing of the RAM.
      WHEN rule IN ('float_weights', 'float_layers') AND resource = 'flash' THEN 3
      ELSE 2
    END AS priority
  FROM compared
  WHERE resource = main_resource
  UNION ALL
  SELECT 'needed', method, NULL, NULL, NULL, 0, resource, et_percent(amount, whole), size_bytes, NULL, finding, advice, NULL, 4
  FROM _et_finding_needed
)
SELECT
  l.rule, l.method, l.buffer_id, l.buffer, l.mem_id, l.is_fault, l.resource, l.percent, l.size_bytes, l.saving,
  l.finding || coalesce(' (in ' || m.phase || ')', '') || coalesce(l.other_share, '') AS finding, l.advice, l.priority
FROM listed AS l
LEFT JOIN et_method_time AS m ON m.method = l.method AND m.is_main_phase AND l.resource = 'time'
UNION ALL
SELECT * FROM _et_lost_time_findings;
