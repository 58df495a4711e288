-- Makes `_et_overview`, the table that the Perfetto UI opens with.
--
-- The UI runs the same commands on every trace that is opened in a tab, so this has a section for each kind of trace.
-- It reads the reports category_peak and op_time as views.

CREATE OR REPLACE PERFETTO FUNCTION _et_rounded_text(amount DOUBLE, unit STRING)
RETURNS STRING AS
SELECT format('%.*f %s', CASE WHEN $amount >= 100 THEN 0 WHEN $amount >= 10 THEN 1 ELSE 2 END, $amount, $unit);

-- These two spell as units.py does.
CREATE OR REPLACE PERFETTO FUNCTION _et_size_text(size LONG)
RETURNS STRING AS
SELECT CASE
  WHEN $size < 1 << 10 THEN $size || ' B'
  WHEN $size < 1 << 20 THEN _et_rounded_text(1.0 * $size / (1 << 10), 'KiB')
  WHEN $size < 1 << 30 THEN _et_rounded_text(1.0 * $size / (1 << 20), 'MiB')
  WHEN $size >= 1 << 30 THEN _et_rounded_text(1.0 * $size / (1 << 30), 'GiB')
END;

CREATE OR REPLACE PERFETTO FUNCTION _et_time_text(time LONG)
RETURNS STRING AS
SELECT CASE
  WHEN time_unit != 'ns' OR $time < 1e3 THEN format('%,d %s', $time, time_unit)
  WHEN $time < 1e6 THEN format('%.2f us', $time / 1e3)
  WHEN $time < 1e9 THEN format('%.2f ms', $time / 1e6)
  WHEN $time >= 1e9 THEN format('%.2f s', $time / 1e9)
END
FROM et_trace;

-- Of a program: the whole RAM, and then what adds up to it.
CREATE OR REPLACE PERFETTO VIEW _et_overview_of_ram AS
WITH largest_workspace AS (
  SELECT * FROM et_buffers WHERE buffer = 'workspace' ORDER BY id LIMIT 1
), total AS (
  SELECT size_bytes, basis FROM et_totals WHERE part = 'ram_total'
), items AS (
  SELECT
    0 AS is_part, 'all RAM' || coalesce(', predicted for ' || (SELECT coalesce(app || ' on ', '') || target FROM et_assumptions), '') AS item,
    size_bytes, basis, NULL AS peak_live_bytes, NULL AS peak_at
  FROM total
  UNION ALL
  SELECT
    1, format('%s: arena %d%s', r.method, r.mem_id, ' ' || p.name), r.size_bytes, r.basis, p.peak_live_bytes,
    'step ' || p.peak_step || coalesce(', ' || p.peak_operator, '')
  FROM et_ram AS r
  LEFT JOIN et_buffers AS p ON p.method = r.method AND p.mem_id = r.mem_id
  WHERE r.part = 'arena' AND r.is_counted
  UNION ALL
  SELECT
    1, replace(r.part, '_', ' '), r.size_bytes, r.basis, w.peak_live_bytes,
    w.method || ' step ' || w.peak_step || ', layer ' || w.peak_layer || ', ' || w.peak_operator
  FROM et_ram_parts AS r
  -- One workspace's peak says something of the part only where that workspace is all of it.
  LEFT JOIN largest_workspace AS w ON r.part = 'delegate_workspace' AND w.size_bytes = r.size_bytes
  WHERE r.part != 'arena' AND (r.size_bytes > 0 OR r.basis IN ('at least', 'unknown'))
)
SELECT
  row_number() OVER (ORDER BY is_part, size_bytes DESC NULLS LAST, item) AS position,
  item, _et_size_text(size_bytes) AS amount, et_percent(size_bytes, (SELECT size_bytes FROM total)) AS percent,
  size_bytes, basis, peak_live_bytes, 'peak at ' || peak_at AS detail
FROM items;

-- Of a profile: each device's peak, and then the categories that add up to it.
CREATE OR REPLACE PERFETTO VIEW _et_overview_of_peaks AS
WITH buffers AS (
  SELECT *, coalesce(name, device, 'arena ' || mem_id) AS label FROM et_buffers
), items AS (
  SELECT
    id, 0 AS is_part, label || ' at its peak' AS item, peak_live_bytes AS size_bytes, peak_live_bytes,
    'peak at step ' || peak_step || coalesce(', ' || peak_operator, '') || coalesce('. ' || note, '') AS detail
  FROM buffers
  UNION ALL
  SELECT
    b.id, 1, b.label || ': ' || replace(c.category, '_', ' '), c.bytes_at_peak, b.peak_live_bytes,
    'its own peak is ' || _et_size_text(c.peak_bytes)
  FROM _et_report_category_peak AS c
  CROSS JOIN buffers AS b ON b.method = c.method AND b.mem_id = c.mem_id
  WHERE c.peak_bytes > 0 AND NOT (c.category = 'unknown' AND c.bytes_at_peak = b.peak_live_bytes)
)
SELECT
  row_number() OVER (ORDER BY id, is_part, size_bytes DESC, item) AS position,
  item, _et_size_text(size_bytes) AS amount, et_percent(size_bytes, peak_live_bytes) AS percent,
  size_bytes, NULL AS basis, iif(is_part, NULL, peak_live_bytes) AS peak_live_bytes, detail
FROM items;

-- Of a trace without memory: the time by operator.
CREATE OR REPLACE PERFETTO VIEW _et_overview_of_time AS
WITH times AS (
  SELECT *, coalesce(device_time + cpu_only_time, time_per_run, total_time) AS time FROM _et_report_op_time
)
SELECT
  row_number() OVER (ORDER BY phase, time DESC, operator) AS position,
  operator AS item, _et_time_text(time) AS amount, et_percent(time, sum(time) OVER (PARTITION BY method, phase)) AS percent,
  NULL AS size_bytes, NULL AS basis, NULL AS peak_live_bytes,
  iif(
    time_per_run IS NULL,
    format('calls: %,d', calls),
    format('in a typical %s of %s; calls: %,d', coalesce(phase, 'run'), method, calls_per_run)
  ) AS detail
FROM times;

-- With a system trace: how each run was scheduled.
CREATE OR REPLACE PERFETTO VIEW _et_overview_of_runs AS
SELECT
  run AS position, format('%s (run %d)', method, run) AS item, _et_time_text(duration) AS amount, NULL AS percent,
  NULL AS size_bytes, NULL AS basis, NULL AS peak_live_bytes,
  'running ' || _et_time_text(running_time) || ', runnable ' || _et_time_text(runnable_time)
    || ', sleeping ' || _et_time_text(sleeping_time) || coalesce('; cores ' || cpus, '')
    || coalesce('; displaced by ' || displaced_by, '') AS detail
FROM et_scheduling;

-- The UI spells out each NULL, so those cells are left empty.
CREATE OR REPLACE PERFETTO VIEW _et_overview AS
WITH sections AS (
  SELECT 0 AS section, * FROM _et_overview_of_runs
  UNION ALL
  SELECT 1, * FROM _et_overview_of_ram WHERE EXISTS (SELECT 1 FROM et_file_parts)
  UNION ALL
  SELECT 2, * FROM _et_overview_of_peaks WHERE NOT EXISTS (SELECT 1 FROM et_file_parts) AND EXISTS (SELECT 1 FROM et_arenas)
  UNION ALL
  SELECT 3, * FROM _et_overview_of_time WHERE NOT EXISTS (SELECT 1 FROM et_file_parts) AND NOT EXISTS (SELECT 1 FROM et_arenas)
)
SELECT
  item, coalesce(amount, '') AS amount, coalesce(percent, '') AS percent, coalesce(basis, '') AS basis,
  coalesce(detail, '') AS detail, coalesce(size_bytes, '') AS size_bytes, coalesce(peak_live_bytes, '') AS peak_live_bytes
FROM sections
ORDER BY section, position;
