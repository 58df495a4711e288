-- The memory that a device must have for a program.

INCLUDE PERFETTO MODULE executorch.delegates;
INCLUDE PERFETTO MODULE executorch.file;
INCLUDE PERFETTO MODULE executorch.tensors;

-- Rows with one `buffer` are the same memory when methods are loaded together.
CREATE PERFETTO TABLE _et_writable AS
WITH shared AS (
  SELECT DISTINCT a.mem_id, a.planned_bytes
  FROM et_tensors AS t
  CROSS JOIN et_arenas AS a ON a.id = t.arena_id
  WHERE t.shared
), arenas AS (
  SELECT a.*, (a.mem_id, a.planned_bytes) IN (SELECT mem_id, planned_bytes FROM shared)
    AND a.id NOT IN (SELECT arena_id FROM et_tensors WHERE NOT shared) AS is_shared
  FROM et_arenas AS a
  WHERE a.planned_bytes IS NOT NULL
)
SELECT
  method, 'arena' AS item, coalesce(name, device) AS name, mem_id, planned_bytes AS size_bytes,
  iif(is_shared, 'shared arena ' || mem_id, 'arena ' || id) AS buffer,
  iif(is_shared, 'shared: give every method the same buffer', NULL) AS note
FROM arenas
UNION ALL
SELECT
  method, iif(kind = 'intermediate', 'unbounded tensor', 'caller ' || kind), name, NULL,
  iif(kind = 'intermediate', NULL, size_bytes),
  iif(kind = 'state', 'state ' || name, 'tensor ' || id),
  iif(kind = 'intermediate', 'unknown: sized at run time', NULL)
FROM et_unplanned_tensors
UNION ALL
-- The temp allocator is reset after every call, so only the largest counts.
SELECT
  method, 'delegate scratch', backend, NULL, max(temp_bytes), 'temp allocator',
  iif(max(temp_bytes) IS NULL, 'unknown: the file does not show this backend''s own memory', 'from the temp allocator')
FROM et_delegates
GROUP BY method, backend;

CREATE PERFETTO TABLE _et_method_totals AS
SELECT method, sum(size_bytes) AS size_bytes
FROM (SELECT method, max(size_bytes) AS size_bytes FROM _et_writable GROUP BY method, buffer)
GROUP BY method;

-- Everything that needs memory, with totals. A total covers the writable memory that the file shows.
CREATE PERFETTO TABLE et_provision(
  -- The method. NULL for what concerns the whole program.
  method STRING,
  -- `arena`, `state`, `caller input`, `caller output`, `caller state`, `unbounded tensor`,
  -- `delegate scratch`, `method allocator`, `read-only` or `total`.
  item STRING,
  -- Which one.
  name STRING,
  -- The arena that it is, or is in.
  mem_id LONG,
  -- Where state is in its arena.
  offset LONG,
  -- NULL when the file does not tell.
  size_bytes LONG,
  -- How it counts.
  note STRING
) AS
SELECT method, item, name, mem_id, NULL AS offset, size_bytes, note FROM _et_writable
UNION ALL
SELECT t.method, 'state', t.name, t.mem_id, t.offset, t.size_bytes, 'part of its arena' || iif(t.shared, '; shared', '')
FROM et_tensors AS t
WHERE t.kind = 'state'
UNION ALL
SELECT method, 'total', 'this method', NULL, NULL, size_bytes, NULL FROM _et_method_totals
UNION ALL
SELECT NULL, 'read-only', name, NULL, NULL, sum(size_bytes), 'not in the totals: can stay in flash'
FROM (
  SELECT
    CASE
      WHEN part IN ('constant', 'named_data') THEN 'constants'
      WHEN part = 'delegate' THEN 'delegate blobs'
      WHEN part = 'external' THEN 'external data'
      ELSE 'rest of the file'
    END AS name,
    coalesce(external_bytes, size_bytes) AS size_bytes
  FROM et_file_parts
)
GROUP BY name
UNION ALL
SELECT NULL, 'method allocator', 'runtime structures', NULL, NULL, NULL, 'unknown: measure it on the device'
WHERE EXISTS (SELECT 1 FROM _et_writable)
UNION ALL
SELECT NULL, 'total', name, NULL, NULL, size_bytes, 'plus what is unknown'
FROM (
  SELECT 'one method at a time' AS name, max(size_bytes) AS size_bytes FROM _et_method_totals
  UNION ALL
  SELECT 'all methods loaded', sum(size_bytes)
  FROM (SELECT max(size_bytes) AS size_bytes FROM _et_writable GROUP BY buffer)
)
WHERE size_bytes IS NOT NULL;
