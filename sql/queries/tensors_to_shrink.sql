-- The $count largest tensors that are live at the peak of $arena_id, each named with its source line.

SELECT t.name || coalesce(' from ' || t.source, '') AS name, t.size_bytes
FROM et_peak_tensors AS p
CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
WHERE p.arena_id = $arena_id
ORDER BY t.size_bytes DESC, t.id
LIMIT $count;
