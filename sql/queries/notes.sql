-- The notes about the trace as a whole.

SELECT note FROM et_notes;
