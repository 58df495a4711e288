-- What diff compares.

SELECT section, method, item, value, unit FROM et_figures;
