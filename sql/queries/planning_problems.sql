-- What optimize may change in each sound method.

SELECT
  extract_arg(arg_set_id, 'et_planning_problem.method') AS method,
  extract_arg(arg_set_id, 'et_planning_problem.encoded') AS encoded
FROM slice
WHERE category = 'et_planning_problem';
