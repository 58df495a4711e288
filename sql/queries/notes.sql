-- The notes about the trace as a whole, and then those about single arenas.

SELECT note FROM et_notes
UNION ALL
-- Any other trace with such errors is refused.
SELECT 'The system trace has import errors of its own (' || errors || '), so some of its events may be missing.'
FROM _et_import_errors
WHERE errors IS NOT NULL
UNION ALL
SELECT iif(planned_bytes IS NULL, coalesce(device, 'arena ' || mem_id), method || ', arena ' || mem_id) || ': ' || note
FROM et_arenas
WHERE note IS NOT NULL;
