-- The resident memory that a system trace measured, beside the prediction.

INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.system;

-- From the dump's first event to its last. Memory stays once it is taken, so `--runs` does not narrow this.
CREATE PERFETTO TABLE _et_dump_span AS
SELECT min(ts) AS starts, max(ts + dur) AS ends
FROM (SELECT ts, dur FROM _et_all_runs UNION ALL SELECT ts, duration FROM et_runtime_spans);

CREATE PERFETTO TABLE _et_resident_samples AS
SELECT k.name, c.ts, CAST(c.value AS INTEGER) AS size_bytes
FROM et_system_trace AS s
CROSS JOIN _et_dump_span AS d
CROSS JOIN process AS p
  ON p.pid = s.pid AND coalesce(p.start_ts, 0) <= d.ends AND coalesce(p.end_ts, d.starts) >= d.starts
CROSS JOIN process_counter_track AS k ON k.upid = p.upid
CROSS JOIN counter AS c ON c.track_id = k.id
WHERE k.name GLOB 'mem.rss*' OR k.name = 'mem.swap';

-- An app reads the file and makes its arenas before the dump's first event, so `before` is the least of the second
-- before that. The first sample after the last run counts for the peak, if it comes within a second.
CREATE PERFETTO TABLE _et_resident AS
WITH edges AS MATERIALIZED (
  SELECT
    r.name, d.starts,
    min(d.starts - 1000000000, max(iif(r.ts <= d.starts, r.ts, NULL))) AS looks_from,
    coalesce(min(iif(r.ts BETWEEN d.ends AND d.ends + 1000000000, r.ts, NULL)), d.ends) AS looks_to
  FROM _et_dump_span AS d
  CROSS JOIN _et_resident_samples AS r
  GROUP BY r.name
)
SELECT
  e.name,
  min(iif(r.ts BETWEEN e.looks_from AND e.starts, r.size_bytes, NULL)) AS before_bytes,
  max(iif(r.ts > e.starts AND r.ts <= e.looks_to, r.size_bytes, NULL)) AS peak_bytes
FROM edges AS e
CROSS JOIN _et_resident_samples AS r ON r.name = e.name
GROUP BY e.name;

-- One row per kind of memory that the system trace measured in the process that made the runs.
CREATE PERFETTO TABLE et_process_memory(
  -- `anon` is the heap and `file` the mapped files; with `shmem` they are the `total`. `swap` is not resident.
  kind STRING,
  -- The least in the second before the dump's first event. NULL if the trace began later.
  before_bytes LONG,
  -- The most that was measured from that event to the last run's end.
  peak_bytes LONG,
  -- The difference. It includes whatever else the process took meanwhile.
  growth_bytes LONG,
  -- The predicted peak. For `file` it is the mapped pages, which are resident only once they are read.
  predicted_bytes LONG
) AS
WITH predicted AS MATERIALIZED (
  SELECT
    (SELECT size_bytes FROM et_totals WHERE part = 'ram_load_peak') AS peak_bytes,
    (SELECT coalesce(sum(size_bytes), 0) FROM et_ram_parts WHERE part = 'locked_pages') AS locked_bytes,
    (SELECT coalesce(sum(size_bytes), 0) FROM et_ram_asides WHERE stay = 'droppable') AS droppable_bytes
  FROM et_assumptions
), kinds(position, name, kind, predicted_bytes) AS (
  VALUES
    (1, 'mem.rss.anon', 'anon', (SELECT peak_bytes - locked_bytes FROM predicted)),
    (2, 'mem.rss.file', 'file', (SELECT locked_bytes + droppable_bytes FROM predicted)),
    (3, 'mem.rss.shmem', 'shmem', NULL),
    (4, 'mem.rss', 'total', (SELECT peak_bytes + droppable_bytes FROM predicted)),
    (5, 'mem.swap', 'swap', NULL)
), measured AS (
  -- If the kernel's high-water mark rose, it has the peak that fell between two samples.
  SELECT k.position, k.kind, k.predicted_bytes, r.before_bytes, max(r.peak_bytes, coalesce(w.peak_bytes, 0)) AS peak_bytes
  FROM kinds AS k
  CROSS JOIN _et_resident AS r ON r.name = k.name
  LEFT JOIN _et_resident AS w ON k.kind = 'total' AND w.name = 'mem.rss.watermark' AND w.peak_bytes > w.before_bytes
)
SELECT kind, before_bytes, peak_bytes, peak_bytes - before_bytes AS growth_bytes, predicted_bytes
FROM measured
ORDER BY position;
