-- How many kernel and delegate calls of a method and phase some of its runs passed by.

SELECT count() AS instructions
FROM et_instruction_time
WHERE method = $method AND phase IS $phase AND kind IN ('kernel', 'delegate') AND skipped_runs > 0;
