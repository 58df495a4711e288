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
    EXISTS (SELECT 1 FROM et_ram WHERE part = 'file_copy' AND method IS NULL) AS is_copied,
    EXISTS (SELECT 1 FROM et_ram WHERE part = 'locked_pages' AND method IS NULL) AS is_locked
)
SELECT
  name,
  size_bytes,
  CASE WHEN size_bytes IS NULL THEN 'unknown' WHEN is_missing THEN 'at least' ELSE 'exact' END AS basis,
  iif(is_missing, 'needs a .ptd that was not given; ', '') || CASE
    WHEN may_be_for_a_delegate AND packs THEN 'delegates copy their weights to RAM: see packed weights'
    WHEN is_copied THEN 'read into RAM: see file copy'
    WHEN is_locked THEN 'locked in RAM: see locked pages'
    WHEN may_be_for_a_delegate AND may_pack THEN 'its backend may copy it to RAM'
    WHEN loader = 'mmap' THEN 'not in the RAM totals: mapped from the file'
    WHEN loader IS NULL THEN 'not in the totals: can stay in flash'
    ELSE 'not in the RAM totals: can stay in flash'
  END AS note
FROM grouped, context;

-- Everything that needs memory, with totals.
CREATE PERFETTO TABLE et_provision(
  -- A part of `et_ram`, and those rows add up to `ram_total`; or one of `et_totals`. NULL for a row that repeats
  -- or details others.
  part STRING,
  -- The method. NULL for what concerns the whole program.
  method STRING,
  -- Which one.
  name STRING,
  -- NULL when it is unknown.
  size_bytes LONG,
  -- `exact`, `modelled`, `at least` or `unknown`.
  basis STRING,
  -- The arena that it is, or is in.
  mem_id LONG,
  -- Where state is in its arena.
  offset LONG,
  -- What it is, and how it counts.
  note STRING
) AS
SELECT
  iif(is_counted, part, NULL) AS part, method, name, size_bytes, basis, mem_id, NULL AS offset,
  iif(is_counted, '', replace(part, '_', ' ') || ': ') || CASE
    WHEN basis = 'unknown' THEN 'unknown: ' || cause
    WHEN NOT is_counted THEN 'shares a buffer that another row counts'
    ELSE coalesce(note || '; ' || cause, note, cause)
  END AS note
FROM et_ram
UNION ALL
SELECT NULL, method, name, size_bytes, 'exact', mem_id, t.offset, 'state: part of its arena' || iif(shared, '; shared', '')
FROM et_tensors AS t
WHERE kind = 'state'
UNION ALL
SELECT NULL, method, 'this method', size_bytes, _et_basis_of_sum(size_bytes, doubt), NULL, NULL, 'total: when it is loaded alone'
FROM _et_method_totals
UNION ALL
SELECT
  NULL, method, name, size_bytes, basis, NULL, NULL,
  iif(stay = 'brief', 'only in the peak: ', 'the system can drop these pages, so they are in no total: ') || note
FROM et_ram_asides
UNION ALL
SELECT NULL, NULL, name, size_bytes, basis, NULL, NULL, note FROM _et_read_only
UNION ALL
SELECT
  part,
  NULL,
  CASE part
    WHEN 'ram_total' THEN 'all methods loaded'
    WHEN 'ram_one_method' THEN 'one method at a time'
    WHEN 'ram_load_peak' THEN 'peak, with loading'
    ELSE 'flash'
  END,
  size_bytes,
  basis,
  NULL,
  NULL,
  CASE WHEN part = 'flash_total' THEN cause WHEN basis = 'at least' THEN 'plus what is unknown' END
FROM et_totals;
