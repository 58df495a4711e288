-- Each arena's size, and the most of it that is ever live.
--
-- Provision planned_bytes. peak_live_bytes is what the tensors need at once, and slack_bytes is the rest.
-- @empty The input has no arenas. An ETDump needs its program for memory figures.

INCLUDE PERFETTO MODULE executorch.arenas;

SELECT method, mem_id, planned_bytes, peak_live_bytes, slack_bytes, peak_step, peak_operator, arena, note
FROM et_peak_usage
ORDER BY arena_id;
