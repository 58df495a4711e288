-- For each method and backend, the call that needs the most scratch, and how many calls do not show theirs.

SELECT method, backend, max(scratch_bytes) AS scratch_bytes, step, sum(scratch_bytes IS NULL) AS unknown_calls
FROM et_delegates
GROUP BY method, backend;
