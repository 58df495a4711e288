-- When the RAM peaks, what lies outside its totals, and which other app would need much more.

SELECT
  iif(extra_bytes > 0, moment, NULL) AS peak_moment,
  loader_bytes,
  (SELECT sum(size_bytes) FROM et_ram_asides WHERE stay = 'droppable') AS droppable_bytes,
  other_app,
  other_app_more_bytes + (SELECT size_bytes FROM et_totals WHERE part = 'ram_load_peak') AS other_app_peak_bytes
FROM _et_ram_peak;
