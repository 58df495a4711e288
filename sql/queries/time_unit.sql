-- The unit of the trace's times.

SELECT time_unit FROM et_trace;
