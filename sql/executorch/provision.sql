-- The memory that a device must have for a program.

INCLUDE PERFETTO MODULE executorch.ram;

-- The file's bytes in four groups, and whether the runtime can use each where it lies.
CREATE PERFETTO VIEW _et_read_only AS
WITH parts AS (
  SELECT
    CASE
      WHEN part IN ('constant', 'named_data') THEN 'constants'
      WHEN part = 'delegate' THEN 'delegate blobs'
      WHEN part = 'external' THEN 'external data'
      ELSE 'rest of the file'
    END AS name,
    iif(part = 'external', external_bytes, size_bytes) AS size_bytes,
    part IN ('named_data', 'delegate', 'external') AS may_be_for_a_delegate,
    is_missing
  FROM et_file_parts
), grouped AS (
  SELECT name, sum(size_bytes) AS size_bytes, max(may_be_for_a_delegate) AS may_be_for_a_delegate, max(is_missing) AS is_missing
  FROM parts
  GROUP BY name
), context AS (
  SELECT
    (SELECT loader FROM et_assumptions) AS loader,
    EXISTS (SELECT 1 FROM et_ram WHERE part = 'packed_weights' AND size_bytes > 0) AS packs,
    EXISTS (SELECT 1 FROM et_ram WHERE part = 'delegate_workspace' AND basis = 'unknown') AS may_pack,
    EXISTS (SELECT 1 FROM et_ram WHERE part = 'file_copy' AND method IS NULL) AS is_copied
)
SELECT
  name,
  size_bytes,
  CASE WHEN size_bytes IS NULL THEN 'unknown' WHEN is_missing THEN 'at least' ELSE 'exact' END AS basis,
  iif(is_missing, 'needs a .ptd that was not given; ', '') || CASE
    WHEN may_be_for_a_delegate AND packs THEN 'delegates copy their weights to RAM: see packed weights'
    WHEN is_copied THEN 'read into RAM: see file copy'
    WHEN may_be_for_a_delegate AND may_pack THEN 'its backend may copy it to RAM'
    WHEN loader = 'mmap' THEN 'not in the RAM totals: mapped from the file'
    WHEN loader IS NULL THEN 'not in the totals: can stay in flash'
    ELSE 'not in the RAM totals: can stay in flash'
  END AS note
FROM grouped, context;

-- Everything that needs memory, with totals.
CREATE PERFETTO TABLE et_provision(
  -- The method. NULL for what concerns the whole program.
  method STRING,
  -- `arena`, `state`, `caller input`, `caller output`, `caller state`, `unbounded tensor`, `method allocator`,
  -- `temp allocator`, `delegate scratch`, `fast scratch`, `packed weights`, `delegate tables`, `delegate overhead`,
  -- `file copy`, `read-only` or `total`.
  item STRING,
  -- Which one.
  name STRING,
  -- The arena that it is, or is in.
  mem_id LONG,
  -- Where state is in its arena.
  offset LONG,
  -- NULL when it is unknown.
  size_bytes LONG,
  -- How it counts.
  note STRING,
  -- A part of `et_ram`, and those rows add up to `ram_total`; or one of `et_totals`. NULL for a row that repeats
  -- or details others.
  part STRING,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING
) AS
SELECT
  method, item, name, mem_id, NULL AS offset, size_bytes,
  CASE
    WHEN basis = 'unknown' THEN 'unknown: ' || cause
    WHEN NOT is_counted AND part != 'arena' THEN 'shares a buffer that another row counts'
    ELSE coalesce(note || '; ' || cause, note, cause)
  END AS note,
  iif(is_counted, part, NULL) AS part,
  basis
FROM et_ram
UNION ALL
SELECT
  t.method, 'state', t.name, t.mem_id, t.offset, t.size_bytes, 'part of its arena' || iif(t.shared, '; shared', ''), NULL,
  'exact'
FROM et_tensors AS t
WHERE t.kind = 'state'
UNION ALL
SELECT method, 'total', 'this method', NULL, NULL, size_bytes, NULL, NULL, _et_basis_of_sum(size_bytes, doubt)
FROM _et_method_totals
UNION ALL
SELECT NULL, 'read-only', name, NULL, NULL, size_bytes, note, NULL, basis FROM _et_read_only
UNION ALL
SELECT
  NULL,
  'total',
  CASE part
    WHEN 'ram_total' THEN 'all methods loaded'
    WHEN 'ram_one_method' THEN 'one method at a time'
    WHEN 'ram_load_peak' THEN 'peak, with loading'
    ELSE 'flash'
  END,
  NULL,
  NULL,
  size_bytes,
  CASE WHEN part = 'flash_total' THEN cause WHEN basis = 'at least' THEN 'plus what is unknown' END,
  part,
  basis
FROM et_totals;
