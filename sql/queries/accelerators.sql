-- What the delegates were compiled for.

SELECT DISTINCT built_for FROM et_delegates WHERE built_for IS NOT NULL;
