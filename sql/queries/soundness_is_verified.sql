-- Whether the release that wrote the trace had the verifier.

SELECT verified FROM et_trace;
