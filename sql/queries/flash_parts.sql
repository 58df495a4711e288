-- The stored bytes by kind of part, largest first. The part `external` is in .ptd files, and the others in the file.

SELECT part, sum(size_bytes + coalesce(external_bytes, 0)) AS size_bytes
FROM et_file_parts
GROUP BY part
HAVING sum(size_bytes + coalesce(external_bytes, 0)) > 0
ORDER BY 2 DESC, part;
