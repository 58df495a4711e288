-- Signs that the trace processor dropped part of the trace. NULL if there are none.

SELECT errors FROM _et_import_errors;
