-- The things that matter for this model, each with its bytes and what to try.

INCLUDE PERFETTO MODULE executorch.findings;

SELECT method, mem_id, size_bytes, finding, advice, is_fault
FROM et_findings
ORDER BY is_fault DESC, size_bytes DESC, method, mem_id;
