-- Rules about what optimize gives beyond a new plan. `executorch.findings_rules` describes their rows.

INCLUDE PERFETTO MODULE executorch.findings_shares;
INCLUDE PERFETTO MODULE executorch.outlook;

CREATE PERFETTO VIEW _et_finding_loading_peak AS
SELECT
  NULL AS method, NULL AS buffer_id, 'ram' AS resource, loading_bytes AS size_bytes, NULL AS time, loading_bytes AS saving,
  'The peak comes while a large delegate loads, and is lower if that loads first or in pieces' AS finding,
  'Run et-perfetto optimize on the file, which needs no new export and no change to the app' AS advice
FROM et_outlook
WHERE 20 * loading_bytes >= peak_bytes;

CREATE PERFETTO VIEW _et_finding_unsplit AS
WITH gains AS (
  SELECT *, optimized_peak_bytes - split_peak_bytes AS saving FROM et_outlook
)
SELECT
  NULL AS method, NULL AS buffer_id, 'ram' AS resource, saving AS size_bytes, NULL AS time, saving,
  CASE
    WHEN 10 * table_bytes < saving THEN 'Large tensors could be made and used in pieces'
    WHEN 10 * table_bytes > 9 * saving THEN 'A float32 table is exact in 16 bits'
    ELSE 'Large tensors could be made and used in pieces, and a float32 table is exact in 16 bits'
  END AS finding,
  'Run et-perfetto optimize --split on the file: the same outputs, with a peak of about ' || _et_size(split_peak_bytes)
    || iif(20 * optimized_peak_bytes < 19 * peak_bytes, ', where optimize alone leaves ' || _et_size(optimized_peak_bytes), '')
    AS advice
FROM gains
WHERE 10 * saving >= peak_bytes;
