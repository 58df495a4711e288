-- Rules about what is wrong. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.buffers;
INCLUDE PERFETTO MODULE executorch.conflicts;

-- An arena's largest error, and its largest warning.
CREATE PERFETTO VIEW _et_finding_unsound_plan AS
SELECT
  a.method, a.id AS buffer_id, 'ram' AS resource, max(c.overlap_bytes) AS size_bytes, NULL AS time, NULL AS saving,
  iif(c.severity = 'error', 'The plan is unsound: ', 'The plan may be unsound: ') || c.problem || ' at step ' || c.step
    AS finding,
  c.effect || '. ' || c.remedy AS advice
FROM et_conflicts AS c
CROSS JOIN et_buffers AS a ON a.arena_id = c.arena_id
GROUP BY a.id, c.severity;

-- The log of a board says that its run failed.
CREATE PERFETTO VIEW _et_finding_failed_run AS
SELECT
  extract_arg(arg_set_id, 'et_failed_run.method') AS method, NULL AS buffer_id, 'ram' AS resource,
  extract_arg(arg_set_id, 'et_failed_run.needed_bytes') AS size_bytes, NULL AS time, NULL AS saving,
  extract_arg(arg_set_id, 'et_failed_run.finding') AS finding, extract_arg(arg_set_id, 'et_failed_run.advice') AS advice
FROM slice
WHERE category = 'et_failed_run' AND _et_is_selected!(extract_arg(arg_set_id, 'et_failed_run.method'));
