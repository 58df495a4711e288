-- The wholes that findings are shares of, and words that their rules have in common.

INCLUDE PERFETTO MODULE executorch.peak;
INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.work;

-- What a method's instructions take in a run.
CREATE PERFETTO TABLE _et_method_times AS
SELECT method, sum(time_per_run) AS time FROM et_work_time WHERE is_main_phase GROUP BY method;

-- What a buffer is part of: all of a program's RAM, or else its own peak, as for a device in a profile.
-- Of a workspace that methods share, only the largest use decides the RAM.
CREATE PERFETTO TABLE _et_buffer_wholes AS
SELECT
  id AS buffer_id, arena_id, buffer, method, mem_id, size_bytes, peak_live_bytes,
  iif(size_bytes IS NULL, peak_live_bytes, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total')) AS whole_bytes
FROM et_buffers
WHERE buffer != 'workspace'
  OR (method, name) IN (SELECT method, name FROM et_ram WHERE part = 'delegate_workspace' AND is_counted)
ORDER BY id;

-- The fewest bytes that are worth a reader's attention: 1 KiB, and 3% of the whole.
CREATE PERFETTO FUNCTION _et_least_notable(whole_bytes LONG)
RETURNS LONG AS
SELECT max(1024, (3 * $whole_bytes + 99) / 100);

CREATE PERFETTO FUNCTION _et_bytes_matter(size_bytes LONG, whole_bytes LONG)
RETURNS BOOL AS
SELECT $size_bytes >= _et_least_notable($whole_bytes);

CREATE PERFETTO FUNCTION _et_over_a_fifth(size_bytes LONG, whole_bytes LONG)
RETURNS BOOL AS
SELECT $size_bytes >= 1024 AND 5 * $size_bytes > $whole_bytes;

-- Like `19.6 MiB`.
CREATE PERFETTO FUNCTION _et_size(size_bytes LONG)
RETURNS STRING AS
WITH scaled AS (
  SELECT 1.0 * $size_bytes / iif($size_bytes < 1 << 20, 1 << 10, 1 << 20) AS amount, iif($size_bytes < 1 << 20, 'KiB', 'MiB') AS unit
)
SELECT iif($size_bytes < 1024, $size_bytes || ' B', printf('%.*f %s', (amount < 100) + (amount < 10), amount, unit))
FROM scaled
WHERE amount IS NOT NULL;

-- NULL without a share.
CREATE PERFETTO FUNCTION _et_also(percent DOUBLE, resource STRING)
RETURNS STRING AS
SELECT '. That is also ' || CAST(round($percent) AS INTEGER) || '% of the ' || $resource;

-- Like ` at net.py:12`, or nothing. Trimming every character but the slash leaves the folder.
CREATE PERFETTO FUNCTION _et_at_line(source STRING)
RETURNS STRING AS
SELECT coalesce(' at ' || substr($source, length(rtrim($source, replace($source, '/', ''))) + 1), '');

-- Like `3 layers`.
CREATE PERFETTO FUNCTION _et_count_of(number LONG, noun STRING)
RETURNS STRING AS
SELECT $number || ' ' || $noun || iif($number = 1, '', 's');

CREATE PERFETTO TABLE _et_at_peak AS
SELECT
  a.id, a.buffer_id, a.buffer, a.method, a.name, a.kind, a.shape, a.dtype, a.size_bytes, a.source, a.operator, a.dynamic,
  a.shared, a.category, a.counted_bytes, w.whole_bytes
FROM et_allocations AS a
CROSS JOIN _et_buffer_wholes AS w ON w.buffer_id = a.buffer_id
WHERE a.at_peak
ORDER BY a.id;

-- The arenas of a program that are a large enough part of its RAM for a finding.
CREATE PERFETTO VIEW et_notable_arenas(
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- The same, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- The method.
  method STRING,
  -- The arena's mem_id.
  mem_id LONG,
  -- Its size.
  planned_bytes LONG,
  -- The RAM that it is a part of.
  whole_bytes LONG,
  -- The least saving that gets a finding.
  least_saving_bytes LONG
) AS
SELECT
  arena_id, buffer_id, method, mem_id, size_bytes AS planned_bytes, whole_bytes,
  _et_least_notable(whole_bytes) AS least_saving_bytes
FROM _et_buffer_wholes
WHERE buffer = 'arena' AND _et_bytes_matter(size_bytes, whole_bytes);
