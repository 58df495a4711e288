-- How the runs behind a median were not alike.

SELECT method, phase, kind, from_run, runs, usual_time, other_time, description FROM et_unsteady_runs;
