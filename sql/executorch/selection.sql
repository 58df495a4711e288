-- Limits every table to one method, when `--method` is given with a finished trace.

-- One row when a method is selected, and none otherwise.
CREATE PERFETTO TABLE _et_selection AS
SELECT DISTINCT extract_arg(arg_set_id, 'et_selection.method') AS method
FROM slice
WHERE category = 'et_selection';

-- True of every row when there is no selection, and the condition is then never evaluated.
-- A table that reads a method's slices or counters filters them with this; the tables built on it need nothing.
-- A profile has only one method, so it never has a selection.
CREATE PERFETTO MACRO _et_in_selection(condition Expr)
RETURNS Expr AS
(NOT EXISTS (SELECT 1 FROM _et_selection) OR ($condition));

CREATE PERFETTO MACRO _et_is_selected(method Expr)
RETURNS Expr AS
_et_in_selection!($method IN (SELECT method FROM _et_selection));
