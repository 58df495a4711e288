-- The stored bytes by the part of the file that they lie in. A delegate's blob is split into the weights that it holds.

SELECT part, module, name, size_bytes + coalesce(external_bytes, 0) AS amount
FROM et_file_parts
WHERE part != 'delegate' AND name IS NOT NULL AND size_bytes + coalesce(external_bytes, 0) > 0
UNION ALL
SELECT part, module, name, size_bytes FROM et_weights WHERE part = 'delegate' AND size_bytes > 0;
