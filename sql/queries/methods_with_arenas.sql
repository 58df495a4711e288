-- How many methods have an arena.

SELECT count(DISTINCT method) AS methods FROM et_arenas;
