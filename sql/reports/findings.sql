-- The things that matter for this model, largest share of RAM, flash or time first, each with what to try.
--
-- Faults come before the rest. A saving is in bytes or, for time, in the trace's unit per run.

INCLUDE PERFETTO MODULE executorch.findings;

SELECT method, mem_id, size_bytes, finding, advice, is_fault, rule, resource, percent, saving
FROM et_findings
ORDER BY is_fault DESC, percent DESC, size_bytes DESC, method, mem_id, rule;
