-- The parts of the RAM, largest first. Those of no bytes are left out, unless more is unknown.

SELECT part, size_bytes, basis, basis IN ('at least', 'unknown') AS is_lower_bound, cause
FROM et_ram_parts
WHERE size_bytes > 0 OR is_lower_bound
ORDER BY size_bytes DESC NULLS LAST, part;
