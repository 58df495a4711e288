-- The operators that stayed outside between two delegate calls, with their time, boundary bytes and source.
--
-- Each row splits a partition in two. boundary_bytes is what its kernels read from outside it or leave for later.
-- module and source are those of its slowest kernel or, without a dump, of the one that writes the most.
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method first_step last_step operators boundary_bytes time_per_run first_run_time module source
-- @empty No kernel runs between two delegate calls.

INCLUDE PERFETTO MODULE executorch.graph_breaks;

SELECT
  method, first_step, last_step, operators, boundary_bytes, total_time, module, source,
  iif(total_time IS NULL, NULL, (SELECT time_unit FROM et_trace)) AS unit, time_per_run, first_run_time
FROM et_graph_breaks;
