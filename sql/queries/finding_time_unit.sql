-- The unit of a saving in time.

SELECT time_unit FROM et_trace;
