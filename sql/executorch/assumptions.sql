-- What the predictions of RAM take for granted.

-- One row, or none when the trace has no prediction. Each value is spelled as `--target` and `--assume` take it.
CREATE PERFETTO TABLE et_assumptions(
  -- The class of CPU.
  target STRING,
  -- `file`, `mmap` or `buffer`.
  loader STRING,
  -- `on` or `off`.
  weight_cache STRING,
  -- `shared` or `separate`.
  workspace STRING,
  -- `pool`, `malloc` or `none`.
  temp_allocator STRING,
  -- The size of the thread pool.
  threads LONG,
  -- The runtime's version.
  executorch STRING,
  -- All of them in one line.
  line STRING
) AS
WITH stated AS (
  SELECT
    extract_arg(arg_set_id, 'et_header.assumptions.target') AS target,
    extract_arg(arg_set_id, 'et_header.assumptions.loader') AS loader,
    extract_arg(arg_set_id, 'et_header.assumptions.weight_cache') AS weight_cache,
    extract_arg(arg_set_id, 'et_header.assumptions.workspace') AS workspace,
    extract_arg(arg_set_id, 'et_header.assumptions.temp_allocator') AS temp_allocator,
    CAST(extract_arg(arg_set_id, 'et_header.assumptions.threads') AS INTEGER) AS threads,
    extract_arg(arg_set_id, 'et_header.assumptions.executorch') AS executorch
  FROM slice
  WHERE category = 'et_header'
)
SELECT
  *,
  target || ', loader=' || loader
    -- These two matter only to XNNPACK.
    || iif(target = 'cortex-m', '', ' weight_cache=' || weight_cache || ' workspace=' || workspace)
    || ' temp_allocator=' || temp_allocator || ' threads=' || threads || ' executorch=' || executorch AS line
FROM stated
WHERE target IS NOT NULL;
