-- How many methods only return a constant. Beside measured runs they are not worth a line, and are not counted.

SELECT iif(EXISTS (SELECT 1 FROM et_runs), NULL, count()) AS methods
FROM et_methods
WHERE last_step < 0 AND method NOT IN (SELECT method FROM et_arenas);
