-- Whether the trace is of a PyTorch profile or snapshot.

SELECT kind = 'profile' AS is_profile FROM et_trace;
