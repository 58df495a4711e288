-- Follows the selection module in SQL that is pasted elsewhere. $ranges is like `[[0, 0], [2, null]]`.

CREATE OR REPLACE PERFETTO TABLE _et_run_selection AS
SELECT json_extract(value, '$[0]') AS from_run, json_extract(value, '$[1]') AS to_run
FROM json_each($ranges);
