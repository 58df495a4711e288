-- What decides how the Perfetto UI opens a trace.
--
-- The zoom is onto the runs that are drawn with their tensors, with a margin. The UI ignores one that leaves the trace.

WITH drawn AS (
  SELECT min(ts) AS starts, max(ts + dur) AS ends FROM slice WHERE category = 'et_run_tensor' AND dur > 0
)
SELECT
  (SELECT count(DISTINCT method) FROM et_arenas) AS methods_with_arenas,
  coalesce((SELECT max(duration) = 0 FROM et_runs), 0) AS clock_stood_still,
  max(b.start_ts, d.starts - (d.ends - d.starts) / 50) AS zoom_start,
  min(b.end_ts, d.ends + (d.ends - d.starts) / 50) AS zoom_end,
  (SELECT pid FROM et_system_trace) AS pid
FROM drawn AS d, trace_bounds AS b;
