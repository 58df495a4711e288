-- The runs that --runs can choose from.

SELECT run FROM _et_all_runs ORDER BY run;
