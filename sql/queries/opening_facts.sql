-- What decides how the Perfetto UI opens a trace.
--
-- The zoom is onto the runs that are drawn with their tensors, with a margin. The UI ignores one that leaves the trace.

WITH drawn AS (
  SELECT min(ts) AS starts, max(ts + dur) AS ends FROM slice WHERE category = 'et_run_tensor' AND dur > 0
)
SELECT
  (SELECT count(DISTINCT method) FROM et_arenas) AS methods_with_arenas,
  EXISTS (SELECT 1 FROM et_file_parts) AS has_program,
  EXISTS (SELECT 1 FROM et_runs WHERE duration > 0) AS has_times,
  max(b.start_ts, d.starts - (d.ends - d.starts) / 50) AS zoom_start,
  min(b.end_ts, d.ends + (d.ends - d.starts) / 50) AS zoom_end,
  EXISTS (SELECT 1 FROM et_system_trace) AS has_system_trace,
  (SELECT pid FROM et_system_trace) AS pid
FROM drawn AS d, trace_bounds AS b;
