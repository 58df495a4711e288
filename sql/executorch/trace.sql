-- Facts about the trace as a whole.

INCLUDE PERFETTO MODULE executorch.selection;

-- One row.
CREATE PERFETTO TABLE et_trace(
  -- The version of the trace format.
  format_version LONG,
  -- The version of et_perfetto that wrote it. NULL before 0.2.0.
  writer_version STRING,
  -- `plan` for an ExecuTorch program or dump, `profile` for eager PyTorch.
  kind STRING,
  -- The unit of every measured time: `ns`, `cycles` or `ticks`. NULL when nothing was measured.
  time_unit STRING,
  -- False when the file was cut short, which the trace processor does not report.
  complete BOOL,
  -- Whether it holds a program whose bytes the verifier followed.
  verified BOOL
) AS
SELECT
  extract_arg(arg_set_id, 'et_header.format_version') AS format_version,
  extract_arg(arg_set_id, 'et_header.writer_version') AS writer_version,
  extract_arg(arg_set_id, 'et_header.kind') AS kind,
  extract_arg(arg_set_id, 'et_header.time_unit') AS time_unit,
  EXISTS (SELECT 1 FROM slice WHERE category = 'et_footer' AND dur = 0) AS complete,
  coalesce(extract_arg(arg_set_id, 'et_header.verified'), 0) AS verified
FROM slice
WHERE category = 'et_header';

-- Assumptions and gaps that a reader of the figures should know about.
CREATE PERFETTO TABLE et_notes(
  -- The note.
  note STRING
) AS
SELECT extract_arg(arg_set_id, 'et_note.text') AS note
FROM slice
WHERE category = 'et_note';

-- One row: the signs that the trace processor dropped something, or NULL.
CREATE PERFETTO VIEW _et_import_errors AS
SELECT group_concat(name || '=' || total, ', ') AS errors
FROM (
  SELECT name, sum(value) AS total
  FROM stats
  WHERE value > 0 AND (
    severity IN ('error', 'data_loss')
    OR name IN ('track_event_parser_errors', 'track_event_tokenizer_errors', 'tokenizer_skipped_packets')
  )
  GROUP BY name
);

CREATE PERFETTO TABLE _et_coverage AS
SELECT a.flat_key AS field, a.int_value, a.string_value
FROM slice AS s
CROSS JOIN args AS a ON a.arg_set_id = s.arg_set_id
WHERE s.category = 'et_coverage';

-- The methods of a program, constant ones included. A profile has one, called `profile`.
CREATE PERFETTO TABLE et_methods(
  -- The method's name.
  method STRING,
  -- -1, which is entry, for a program; 0 otherwise.
  first_step LONG,
  -- The last step.
  last_step LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_method.name') AS method,
  extract_arg(arg_set_id, 'et_method.first_step') AS first_step,
  extract_arg(arg_set_id, 'et_method.last_step') AS last_step
FROM slice
WHERE category = 'et_method' AND _et_is_selected!(extract_arg(arg_set_id, 'et_method.name'));

CREATE PERFETTO INDEX _et_methods_by_name ON et_methods(method);

-- Each distinct Python stack, stored once.
CREATE PERFETTO TABLE et_stacks(
  -- What `stack_id` columns refer to.
  id LONG,
  -- Traceback text, innermost frame last.
  stack STRING
) AS
SELECT extract_arg(arg_set_id, 'et_stack.id') AS id, extract_arg(arg_set_id, 'et_stack.text') AS stack
FROM slice
WHERE category = 'et_stack' AND _et_in_selection!(extract_arg(arg_set_id, 'et_stack.id') IN (
  SELECT extract_arg(s.arg_set_id, s.category || '.stack_id')
  FROM slice AS s
  WHERE s.category IN ('et_operator', 'et_tensor')
    AND extract_arg(s.arg_set_id, s.category || '.method') IN (SELECT method FROM _et_selection)
  UNION ALL
  SELECT extract_arg(s.arg_set_id, 'et_layer.stack_id')
  FROM slice AS s
  CROSS JOIN slice AS call ON call.id = s.parent_id
  WHERE s.category = 'et_layer' AND extract_arg(call.arg_set_id, 'et_operator.method') IN (SELECT method FROM _et_selection)
))
ORDER BY id;

-- A share in percent, to one decimal place. NULL if the whole is 0.
CREATE PERFETTO FUNCTION et_percent(
  -- The part.
  part LONG,
  -- The whole.
  whole LONG
)
RETURNS DOUBLE AS
SELECT round(100.0 * $part / nullif($whole, 0), 1);

-- A module's path as reports show it: `(top level)` for the model itself, and `(unknown)` for NULL.
CREATE PERFETTO FUNCTION et_module_label(
  -- The path.
  module STRING
)
RETURNS STRING AS
SELECT CASE WHEN $module IS NULL THEN '(unknown)' WHEN $module = '' THEN '(top level)' ELSE $module END;
