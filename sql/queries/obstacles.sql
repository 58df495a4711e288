-- What keeps the program from loading or running.

SELECT method, kind, step, calls, problem, effect, error, remedy FROM et_obstacles;
