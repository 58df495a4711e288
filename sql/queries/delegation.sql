-- How each method that computes something is split between delegates and kernels.

SELECT
  i.method,
  sum(i.kind = 'delegate') AS partitions,
  (SELECT count() FROM et_graph_breaks AS b WHERE b.method = i.method) AS graph_breaks,
  sum(i.kind = 'kernel') AS kernels
FROM et_instructions AS i
WHERE (SELECT kind FROM et_trace) = 'plan'
GROUP BY i.method
ORDER BY min(i.id);
