-- The operators that stayed outside between two delegate calls, with their time, boundary bytes and source.
--
-- Each row splits a partition in two, so data leaves the backend and comes back. Only the times need a dump.
-- @needs nothing
-- @question slow 8
-- @example examples/ethos_u/first.pte examples/ethos_u/first.etrecord
-- @total total_time
-- @total time_per_run
-- @total first_run_time
-- @shown method first_step last_step operators boundary_bytes phase time_per_run spread_time first_run_time module source reasons
-- @empty No kernel runs between two delegate calls.
-- @columns method
-- @column first_step The step of the first kernel between the two calls.
-- @column last_step The step of the last.
-- @column operators Their operators, each once.
-- @column boundary_bytes What the kernels read from outside the break, or leave for later.
-- @columns time_per_run first_run_time total_time unit
-- @column module The module of the slowest kernel or, without a dump, of the one that writes the most.
-- @column source That kernel's line.
-- @column phase For a language model, the phase that the times per run are of: the decode, if there is one.
-- @columns spread_time
-- @column reasons Why XNNPACK does not take its operators, where the file shows that.

INCLUDE PERFETTO MODULE executorch.findings_patterns;
INCLUDE PERFETTO MODULE executorch.graph_breaks;

WITH refused AS MATERIALIZED (
  SELECT DISTINCT b.method AS its_method, b.first_step AS its_step, r.operator || ': ' || r.reason AS reason
  FROM et_graph_breaks AS b
  CROSS JOIN et_refusals AS r ON r.method = b.method AND r.step BETWEEN b.first_step AND b.last_step
), reasons AS MATERIALIZED (
  SELECT its_method, its_step, group_concat(reason, '; ') AS reasons FROM refused GROUP BY its_method, its_step
)
SELECT
  method, first_step, last_step, operators, boundary_bytes, time_per_run, first_run_time, total_time,
  iif(total_time IS NULL, NULL, (SELECT time_unit FROM et_trace)) AS unit, module, source, phase, spread_time, reasons
FROM et_graph_breaks
LEFT JOIN reasons ON its_method = method AND its_step = first_step;
