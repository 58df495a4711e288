-- For each method and backend, the call that needs the most scratch.

SELECT method, backend, max(scratch_bytes) AS scratch_bytes, step
FROM et_delegates
GROUP BY method, backend;
