-- What optimize would give the whole program.
-- @needs outlook conflicts

INCLUDE PERFETTO MODULE executorch.ram;

-- The peak of all the RAM now, and about what `optimize` would make of it, from a quick run of its search. The whole
-- search can give more. It has one row, or none where only the plan can change, or some methods are left out.
CREATE PERFETTO TABLE et_outlook(
  -- As `ram_load_peak` in `et_totals`.
  peak_bytes LONG,
  -- After `optimize`.
  optimized_peak_bytes LONG,
  -- After `optimize --split`.
  split_peak_bytes LONG,
  -- What the order of loading and cuts take off the peak.
  loading_bytes LONG,
  -- What tables in 16 bits take off it. They need `--split`.
  table_bytes LONG
) AS
WITH stated AS (
  SELECT
    t.size_bytes AS peak_bytes,
    min(t.size_bytes, extract_arg(arg_set_id, 'et_outlook.peak_bytes')) AS optimized_peak_bytes,
    extract_arg(arg_set_id, 'et_outlook.loading_bytes') AS loading_bytes,
    extract_arg(arg_set_id, 'et_outlook.split_bytes') AS split_bytes,
    extract_arg(arg_set_id, 'et_outlook.table_bytes') AS table_bytes
  FROM slice, et_totals AS t
  WHERE category = 'et_outlook' AND t.part = 'ram_load_peak'
    AND (SELECT count() FROM _et_selected_methods) = (SELECT count() FROM slice WHERE category = 'et_method')
)
SELECT
  peak_bytes, optimized_peak_bytes, optimized_peak_bytes - split_bytes - table_bytes AS split_peak_bytes, loading_bytes,
  table_bytes
FROM stated;
