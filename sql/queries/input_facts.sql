-- What a gate must know of its input, to tell a figure that is 0 from one that is missing.

SELECT
  (SELECT kind FROM et_trace) = 'profile' AS is_profile,
  EXISTS (SELECT 1 FROM et_file_parts WHERE part = 'graph' AND name != 'table of contents') AS has_program;
