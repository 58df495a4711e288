-- Arenas, and how many of their bytes are live.

INCLUDE PERFETTO MODULE executorch.arena_peaks;
INCLUDE PERFETTO MODULE executorch.instructions;

-- The live-bytes counter. A program has a row for every step; a profile has one wherever it changes.
CREATE PERFETTO TABLE et_live_bytes(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The step.
  step LONG,
  -- Where it is drawn, like `slice.ts`. That is real time only in a profile that has a clock.
  ts TIMESTAMP,
  -- The size of the union of the live tensors' byte ranges, unaligned, at upper-bound shapes.
  live_bytes LONG,
  -- One past the highest live byte.
  highest_byte LONG,
  -- What was running, in `et_instructions`.
  instruction_id JOINID(et_instructions.id)
) AS
SELECT * FROM _et_sample_rows ORDER BY arena_id, step;
