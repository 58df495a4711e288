-- The file's bytes by kind of part, largest first.

SELECT part, sum(size_bytes) AS size_bytes, sum(external_bytes) AS external_bytes
FROM et_file_parts
GROUP BY part
ORDER BY size_bytes DESC;
