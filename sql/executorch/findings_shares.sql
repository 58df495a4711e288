-- The wholes that findings are shares of, and words that their rules have in common.

INCLUDE PERFETTO MODULE executorch.peak;
INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.work;

-- What a method's instructions take in a run.
CREATE PERFETTO TABLE _et_method_times AS
SELECT method, sum(time_per_run) AS time FROM et_work_time GROUP BY method;

-- What an arena is part of: all of a program's RAM, or else its own peak, as for a device in a profile.
CREATE PERFETTO TABLE _et_arena_wholes AS
SELECT
  arena_id, method, mem_id, planned_bytes, peak_live_bytes, peak_step,
  iif(planned_bytes IS NULL, peak_live_bytes, (SELECT size_bytes FROM et_totals WHERE part = 'ram_total')) AS whole_bytes
FROM et_peak_usage
ORDER BY arena_id;

-- Whether some bytes are worth a reader's attention.
CREATE PERFETTO FUNCTION _et_bytes_matter(size_bytes LONG, whole_bytes LONG)
RETURNS BOOL AS
SELECT $size_bytes >= 1024 AND 100 * $size_bytes >= 3 * $whole_bytes;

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
  t.id, t.arena_id, t.name, t.kind, t.shape, t.dtype, t.size_bytes, t.source, t.operator, t.dynamic, t.shared,
  p.category, p.counted_bytes, w.method, w.mem_id, w.planned_bytes, w.whole_bytes
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
CROSS JOIN _et_arena_wholes AS w ON w.arena_id = p.arena_id
ORDER BY t.id;
