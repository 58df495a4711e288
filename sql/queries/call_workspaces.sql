-- What is known of each delegate call's workspace. A backend that states its temp memory has no other.

WITH calls AS (
  SELECT
    *, workspace_bytes IS NULL OR (temp_bytes IS NULL AND coalesce(basis, 'unknown') IN ('at least', 'unknown')) AS is_partial
  FROM et_delegates
)
SELECT
  instruction_id, method, step, backend,
  iif(is_partial, nullif(coalesce(workspace_bytes, 0) + coalesce(allocated_bytes, 0), 0), workspace_bytes) AS workspace_bytes,
  is_partial AS is_lower_bound,
  cause
FROM calls
ORDER BY instruction_id;
