-- Limits every table to one method, when `--method` is given with a finished trace, and to the runs of `--runs`.

-- One row when a method is selected, and none otherwise.
CREATE PERFETTO TABLE _et_selection AS
SELECT DISTINCT extract_arg(arg_set_id, 'et_selection.method') AS method
FROM slice
WHERE category = 'et_selection' AND extract_arg(arg_set_id, 'et_selection.method') IS NOT NULL;

-- True of every row when there is no selection, and the condition is then never evaluated.
-- A table that reads a method's slices or counters filters them with this; the tables built on it need nothing.
-- A profile has only one method, so it never has a selection.
CREATE PERFETTO MACRO _et_in_selection(condition Expr)
RETURNS Expr AS
(NOT EXISTS (SELECT 1 FROM _et_selection) OR ($condition));

CREATE PERFETTO MACRO _et_is_selected(method Expr)
RETURNS Expr AS
_et_in_selection!($method IN (SELECT method FROM _et_selection));

-- One row per selected range of runs, both ends included. `to_run` is NULL for a range with no end.
CREATE PERFETTO TABLE _et_run_selection AS
SELECT
  extract_arg(arg_set_id, 'et_selection.first_run') AS from_run,
  extract_arg(arg_set_id, 'et_selection.last_run') AS to_run
FROM slice
WHERE category = 'et_selection' AND extract_arg(arg_set_id, 'et_selection.first_run') IS NOT NULL;

-- True of every row when no runs are selected. A table that reads a run's slices filters them with this.
CREATE PERFETTO MACRO _et_is_selected_run(run Expr)
RETURNS Expr AS
(
  NOT EXISTS (SELECT 1 FROM _et_run_selection)
  OR EXISTS (SELECT 1 FROM _et_run_selection WHERE from_run <= ($run) AND (to_run IS NULL OR ($run) <= to_run))
);
