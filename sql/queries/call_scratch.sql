-- What is known of each delegate call's scratch. A backend that states its temp memory has no other.

WITH calls AS (
  SELECT
    *, scratch_bytes IS NULL OR (temp_bytes IS NULL AND coalesce(basis, 'unknown') IN ('at least', 'unknown')) AS is_partial
  FROM et_delegates
)
SELECT
  instruction_id, method, step, backend,
  iif(is_partial, nullif(coalesce(scratch_bytes, 0) + coalesce(workspace_bytes, 0), 0), scratch_bytes) AS scratch_bytes,
  is_partial AS is_lower_bound,
  cause
FROM calls
ORDER BY instruction_id;
