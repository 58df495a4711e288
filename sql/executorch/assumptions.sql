-- What the predictions of RAM take for granted.

-- One row, or none when the trace has no prediction. Each value is spelled as `--target`, `--app` and `--assume` take it.
-- A trace from 0.1.0 has no `app`, `packed_file`, `arenas` or `method_allocator`.
CREATE PERFETTO TABLE et_assumptions(
  -- The class of CPU.
  target STRING,
  -- `file`, `mmap`, `mlock` or `buffer`.
  loader STRING,
  -- `on` or `off`.
  weight_cache STRING,
  -- `shared` or `separate`.
  workspace STRING,
  -- `pool`, `malloc`, `caching` or `none`.
  temp_allocator STRING,
  -- The size of the thread pool.
  threads LONG,
  -- The runtime's version.
  executorch STRING,
  -- The app whose settings these start from.
  app STRING,
  -- `on` or `off`.
  packed_file STRING,
  -- `shared` or `separate`.
  arenas STRING,
  -- `pool` or `malloc`.
  method_allocator STRING,
  -- The app and the target, with any setting that is not the app's own.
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
    extract_arg(arg_set_id, 'et_header.assumptions.executorch') AS executorch,
    extract_arg(arg_set_id, 'et_header.assumptions.app') AS app,
    extract_arg(arg_set_id, 'et_header.assumptions.packed_file') AS packed_file,
    extract_arg(arg_set_id, 'et_header.assumptions.arenas') AS arenas,
    extract_arg(arg_set_id, 'et_header.assumptions.method_allocator') AS method_allocator,
    extract_arg(arg_set_id, 'et_header.assumptions.changes') AS changes
  FROM slice
  WHERE category = 'et_header'
)
SELECT
  target, loader, weight_cache, workspace, temp_allocator, threads, executorch, app, packed_file, arenas, method_allocator,
  coalesce(
    app || ' on ' || target || coalesce(', with ' || nullif(changes, ''), ''),
    target || ', loader=' || loader
      -- These two matter only to XNNPACK.
      || iif(target = 'cortex-m', '', ' weight_cache=' || weight_cache || ' workspace=' || workspace)
      || ' temp_allocator=' || temp_allocator || ' threads=' || threads || ' executorch=' || executorch
  ) AS line
FROM stated
WHERE target IS NOT NULL;

-- The same, unless the target has no files to map.
CREATE PERFETTO VIEW _et_hosted_assumptions AS
SELECT * FROM et_assumptions WHERE target != 'cortex-m';
