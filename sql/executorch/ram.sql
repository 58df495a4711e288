-- All the RAM that a program takes, and its flash. See docs/ram.md.

INCLUDE PERFETTO MODULE executorch.assumptions;
INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.tensors;

-- The next five views have one shape. Rows with one `buffer` are the same memory when methods are loaded together:
--   method   part   name  mem_id  size_bytes  basis  cause  buffer          from_first_run  note
--   forward  arena  cpu   2       1024        exact  NULL   shared arena 2  0               shared: give every ...
CREATE PERFETTO VIEW _et_arena_needs AS
WITH arenas AS (
  SELECT
    a.*,
    a.id IN (SELECT arena_id FROM et_tensors WHERE shared)
      AND a.id NOT IN (SELECT arena_id FROM et_tensors WHERE NOT shared) AS holds_shared_state,
    -- Python shares every arena, and Module the first two.
    s.arenas IS 'shared' AND (s.app = 'python' OR a.mem_id <= 2) AS is_shared_by_app,
    s.method_allocator IS 'malloc' AS is_from_module
  FROM et_arenas AS a
  LEFT JOIN et_assumptions AS s ON TRUE
  WHERE a.planned_bytes IS NOT NULL
)
SELECT
  method, 'arena' AS part, coalesce(name, device) AS name, mem_id, planned_bytes AS size_bytes,
  'exact' AS basis, NULL AS cause,
  iif(is_shared_by_app OR (holds_shared_state AND NOT is_from_module), 'shared arena ' || mem_id, 'arena ' || id) AS buffer,
  0 AS from_first_run,
  CASE
    WHEN holds_shared_state AND is_from_module AND NOT is_shared_by_app
      THEN 'meant to be shared, but this app gives each method its own: see arenas=shared'
    WHEN holds_shared_state THEN 'shared: give every method the same buffer'
  END AS note
FROM arenas;

CREATE PERFETTO VIEW _et_caller_needs AS
SELECT
  method, 'caller' AS part, name, NULL AS mem_id, size_bytes, 'exact' AS basis,
  NULL AS cause, iif(kind = 'state', 'state ' || name, 'tensor ' || id) AS buffer, 0 AS from_first_run,
  kind || ' that the caller supplies' AS note
FROM et_unplanned_tensors
WHERE kind != 'intermediate'
UNION ALL
SELECT method, 'caller', name, NULL, NULL, 'unknown', 'sized at run time', 'tensor ' || id, 1, 'unbounded tensor'
FROM et_unplanned_tensors
WHERE kind = 'intermediate';

CREATE PERFETTO VIEW _et_predicted_needs AS
WITH facts AS (
  SELECT
    id,
    arg_set_id,
    extract_arg(arg_set_id, 'et_ram_need.method') AS method,
    extract_arg(arg_set_id, 'et_ram_need.part') AS part,
    extract_arg(arg_set_id, 'et_ram_need.name') AS name
  FROM slice
  WHERE category = 'et_ram_need'
)
SELECT
  method,
  part,
  name,
  NULL AS mem_id,
  extract_arg(arg_set_id, 'et_ram_need.size_bytes') AS size_bytes,
  extract_arg(arg_set_id, 'et_ram_need.basis') AS basis,
  extract_arg(arg_set_id, 'et_ram_need.cause') AS cause,
  coalesce(extract_arg(arg_set_id, 'et_ram_need.shared_as'), 'need ' || id) AS buffer,
  extract_arg(arg_set_id, 'et_ram_need.from_first_run') AS from_first_run,
  extract_arg(arg_set_id, 'et_ram_need.note') AS note
FROM facts
WHERE method IS NULL OR _et_is_selected!(method);

-- The file loader copies a .ptd's table of contents, and weights whose sizes only that table may give.
CREATE PERFETTO VIEW _et_missing_data_needs AS
SELECT
  NULL AS method, iif(loader = 'file', 'file_copy', 'locked_pages') AS part, '.ptd contents' AS name,
  NULL AS mem_id, NULL AS size_bytes,
  'unknown' AS basis, 'it needs a .ptd that was not given' AS cause, 'missing .ptd' AS buffer, 0 AS from_first_run,
  NULL AS note
FROM et_assumptions
WHERE loader IN ('file', 'mlock') AND EXISTS (SELECT 1 FROM et_file_parts WHERE is_missing);

-- What can be said of a trace that has no prediction: a dump alone, or one from an earlier release.
CREATE PERFETTO VIEW _et_unpredicted_needs AS
WITH backends AS (
  SELECT method, backend, max(temp_bytes) AS size_bytes, max(temp_bytes) IS NOT NULL AS is_known
  FROM et_delegates
  GROUP BY method, backend
)
SELECT
  method, iif(is_known, 'temp_allocator', 'delegate_workspace') AS part, backend AS name,
  NULL AS mem_id, size_bytes, iif(is_known, 'exact', 'unknown') AS basis,
  iif(is_known, NULL, 'the file does not show this backend''s own memory') AS cause,
  iif(is_known, 'temp allocator', method || backend) AS buffer, 0 AS from_first_run,
  iif(is_known, 'from the temp allocator', NULL) AS note
FROM backends
UNION ALL
SELECT
  NULL, 'method_allocator', 'runtime structures', NULL, NULL, 'unknown', 'measure it on the device',
  'method allocator', 0, NULL
WHERE EXISTS (SELECT 1 FROM _et_arena_needs) OR EXISTS (SELECT 1 FROM backends) OR EXISTS (SELECT 1 FROM _et_caller_needs);

CREATE PERFETTO TABLE _et_needs AS
SELECT row_number() OVER () AS id, *
FROM (
  SELECT * FROM _et_arena_needs
  UNION ALL SELECT * FROM _et_caller_needs
  UNION ALL SELECT * FROM _et_predicted_needs
  UNION ALL SELECT * FROM _et_missing_data_needs
  UNION ALL SELECT * FROM _et_unpredicted_needs WHERE NOT EXISTS (SELECT 1 FROM et_assumptions)
);

-- One row for each piece of RAM that a method needs, once it has run at its largest shapes.
CREATE PERFETTO TABLE et_ram(
  -- The method. NULL for what is held once, whichever methods are loaded.
  method STRING,
  -- `arena`, `caller`, `method_allocator`, `temp_allocator`, `fast_scratch`, `delegate_workspace`,
  -- `packed_weights`, `delegate_tables`, `delegate_overhead`, `file_copy` or `locked_pages`.
  part STRING,
  -- The arena, tensor or backend.
  name STRING,
  -- The mem_id of an arena.
  mem_id LONG,
  -- NULL when it is unknown.
  size_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING,
  -- Why the basis is low.
  cause STRING,
  -- False where a row as large or larger stands for the same buffer. The others add up to the total.
  is_counted BOOL,
  -- Whether it is taken at the first run, and so not yet while methods load.
  from_first_run BOOL,
  -- How it counts.
  note STRING
) AS
SELECT
  method, part, name, mem_id, size_bytes, basis, cause,
  row_number() OVER (PARTITION BY buffer ORDER BY size_bytes DESC NULLS LAST, id) = 1 AS is_counted,
  from_first_run, note
FROM _et_needs
ORDER BY id;

-- The RAM by part, with all methods loaded.
CREATE PERFETTO TABLE et_ram_parts(
  -- As in `et_ram`.
  part STRING,
  -- These add up to the total. NULL when nothing of the part is known.
  size_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING,
  -- Why the basis is low.
  cause STRING
) AS
-- Beside max(), a bare column comes from the row that has the maximum.
WITH parts AS (
  SELECT part, sum(iif(is_counted, size_bytes, NULL)) AS size_bytes, max(_et_doubt(basis)) AS doubt, cause
  FROM et_ram
  GROUP BY part
)
SELECT part, size_bytes, _et_basis_of_sum(size_bytes, doubt) AS basis, cause
FROM parts
ORDER BY size_bytes DESC NULLS LAST, part;

-- Each method alone, with what every method needs.
CREATE PERFETTO TABLE _et_method_totals AS
WITH buffers AS (
  SELECT method, max(size_bytes) AS size_bytes, max(_et_doubt(basis)) AS doubt FROM _et_needs GROUP BY method, buffer
), sums AS (
  SELECT method, sum(size_bytes) AS size_bytes, max(doubt) AS doubt FROM buffers GROUP BY method
)
SELECT own.method, own.size_bytes + coalesce(common.size_bytes, 0) AS size_bytes, max(own.doubt, coalesce(common.doubt, 0)) AS doubt
FROM sums AS own
LEFT JOIN sums AS common ON common.method IS NULL
WHERE own.method IS NOT NULL;

-- What is in RAM at times, and so in no total but the peak, or not even in that.
CREATE PERFETTO TABLE et_ram_asides(
  -- The method. NULL for what concerns every method.
  method STRING,
  -- `brief` is borrowed during a call, and counts in the peak. `droppable` is pages of a file that the system can
  -- drop and read again.
  stay STRING,
  -- What it is.
  name STRING,
  -- The size.
  size_bytes LONG,
  -- `exact`, `modelled` or `at least`.
  basis STRING,
  -- Where it comes from.
  note STRING
) AS
-- Beside max(), a bare column comes from the row that has the maximum.
SELECT
  extract_arg(arg_set_id, 'et_ram_aside.method') AS method,
  extract_arg(arg_set_id, 'et_ram_aside.stay') AS stay,
  extract_arg(arg_set_id, 'et_ram_aside.name') AS name,
  max(extract_arg(arg_set_id, 'et_ram_aside.size_bytes')) AS size_bytes,
  extract_arg(arg_set_id, 'et_ram_aside.basis') AS basis,
  extract_arg(arg_set_id, 'et_ram_aside.note') AS note
FROM slice
WHERE category = 'et_ram_aside' AND (method IS NULL OR _et_is_selected!(method))
GROUP BY coalesce(extract_arg(arg_set_id, 'et_ram_aside.shared_as'), id);

CREATE PERFETTO TABLE _et_selected_methods AS
SELECT extract_arg(arg_set_id, 'et_method.name') AS method, extract_arg(arg_set_id, 'et_method.load_extra_bytes') AS extra_bytes
FROM slice
WHERE category = 'et_method' AND _et_is_selected!(method);

-- One row: how far the most at any moment lies above what is held, and when that is.
CREATE PERFETTO TABLE _et_ram_peak AS
WITH stated AS (
  SELECT
    extract_arg(arg_set_id, 'et_ram_peak.method') AS method,
    extract_arg(arg_set_id, 'et_ram_peak.extra_bytes') AS extra_bytes,
    extract_arg(arg_set_id, 'et_ram_peak.moment') AS moment,
    extract_arg(arg_set_id, 'et_ram_peak.loader_bytes') AS loader_bytes,
    extract_arg(arg_set_id, 'et_ram_peak.other_app') AS other_app,
    extract_arg(arg_set_id, 'et_ram_peak.other_app_more_bytes') AS other_app_more_bytes
  FROM slice
  WHERE category = 'et_ram_peak'
), selected AS (
  SELECT count() = (SELECT count() FROM slice WHERE category = 'et_method') AS is_all, min(method) AS method
  FROM _et_selected_methods
), from_0_1 AS (
  -- Such a trace has only what each method adds while it loads. The one that adds most is taken to load last.
  SELECT
    max(0, max(extra_bytes) - (SELECT coalesce(sum(size_bytes), 0) FROM et_ram WHERE is_counted AND from_first_run))
      AS extra_bytes
  FROM _et_selected_methods
), candidates AS (
  SELECT stated.*, stated.method IS NOT NULL AS rank
  FROM stated, selected
  WHERE iif(stated.method IS NULL, selected.is_all, stated.method = selected.method)
  UNION ALL
  SELECT NULL, extra_bytes, 'loading', iif((SELECT loader FROM et_assumptions) = 'file', extra_bytes, 0), NULL, NULL, 2
  FROM from_0_1
)
SELECT extra_bytes, moment, loader_bytes, other_app, other_app_more_bytes FROM candidates ORDER BY rank LIMIT 1;

-- The totals of a program.
CREATE PERFETTO TABLE et_totals(
  -- `ram_total` has all methods loaded, and `ram_one_method` only the largest. `ram_load_peak` is the most at any
  -- moment from loading on, and so never less than `ram_total`. `flash_total` is the program and its `.ptd` files.
  part STRING,
  -- The total.
  size_bytes LONG,
  -- `exact`, `modelled` or `at least`.
  basis STRING,
  -- Why the basis is low.
  cause STRING
) AS
WITH ram AS (
  SELECT sum(iif(is_counted, size_bytes, NULL)) AS size_bytes, max(_et_doubt(basis)) AS doubt, cause FROM et_ram
), flash AS (
  SELECT sum(size_bytes + coalesce(external_bytes, 0)) AS size_bytes, max(is_missing) AS lacks_data FROM et_file_parts
), totals AS (
  SELECT 'ram_total' AS part, size_bytes, doubt, cause FROM ram
  UNION ALL
  SELECT 'ram_load_peak', size_bytes + extra_bytes, max(doubt, extra_bytes > 0), cause FROM ram, _et_ram_peak
  UNION ALL
  SELECT 'ram_one_method', (SELECT max(size_bytes) FROM _et_method_totals), doubt, cause FROM ram
  UNION ALL
  SELECT 'flash_total', size_bytes, 2 * lacks_data, iif(lacks_data, 'it needs a .ptd that was not given', NULL)
  FROM flash
  WHERE EXISTS (SELECT 1 FROM et_assumptions)
)
SELECT part, size_bytes, _et_basis_of_sum(size_bytes, doubt) AS basis, iif(doubt >= 2, cause, NULL) AS cause
FROM totals
WHERE size_bytes IS NOT NULL;
