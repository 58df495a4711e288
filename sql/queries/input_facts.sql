-- What a gate must know of its input, to tell a figure that is 0 from one that is missing.

WITH program AS (
  SELECT EXISTS (SELECT 1 FROM _et_coverage WHERE field = 'et_coverage.has_program' AND int_value) AS has_program
)
SELECT
  (SELECT kind FROM et_trace) = 'profile' AS is_profile,
  has_program,
  -- A program whose methods need no arena has a plan too.
  EXISTS (SELECT 1 FROM et_arenas WHERE planned_bytes IS NOT NULL)
    OR (has_program AND EXISTS (SELECT 1 FROM et_methods)) AS has_plan,
  (SELECT verified FROM et_trace) AS is_verified
FROM program;
