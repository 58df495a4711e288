-- What decides how the Perfetto UI opens a trace.

SELECT
  (SELECT count(DISTINCT method) FROM et_arenas) AS methods_with_arenas,
  EXISTS (SELECT 1 FROM et_file_parts) AS has_program,
  EXISTS (SELECT 1 FROM _et_all_runs) AS has_runs;
