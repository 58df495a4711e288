-- Each arena's size, and the most of it that is ever live.
--
-- An arena is a buffer in which the exporter has planned a place for each tensor. Give the runtime planned_bytes for
-- it. A delegated model needs more RAM than its arenas; provision has all of it.
-- @needs nothing
-- @question fit 2
-- @example examples/unet.pte
-- @empty The input has no arenas. An ETDump needs its program for memory figures.
-- @columns method mem_id arena planned_bytes peak_live_bytes
-- @column slack_bytes The arena's size less its peak.
-- @column peak_step The first step that reaches the peak.
-- @column peak_operator What runs at that step. `(entry)` is before the first instruction.
-- @column note Why the peak may be too low.

INCLUDE PERFETTO MODULE executorch.arena_peaks;

SELECT method, mem_id, arena, planned_bytes, peak_live_bytes, slack_bytes, peak_step, peak_operator, note
FROM et_peak_usage
ORDER BY arena_id;
