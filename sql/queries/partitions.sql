-- For each method that computes something: how many delegate calls, layers in them, kernels outside, and graph breaks.
-- The pieces that `optimize` made of one count once. For a method with no delegate,
-- only a trace with all instructions can count the kernels.

WITH methods AS (
  SELECT
    method,
    replace(group_concat(DISTINCT iif(kind = 'delegate', substr(operator, length('delegate:') + 1), NULL)), ',', ', ')
      AS backends,
    sum(kind = 'delegate' AND id = first_piece_id) AS partitions,
    sum(kind = 'kernel' AND id = first_piece_id) AS kernels,
    min(id) AS first_id
  FROM et_instructions
  GROUP BY method
), layers AS (
  SELECT method, sum(instruction_id = first_piece_id AND layer = first_piece_layer) AS layers FROM et_layers GROUP BY method
), breaks AS (
  SELECT method, count(DISTINCT break_id) AS graph_breaks FROM _et_break_kernels GROUP BY method
)
SELECT m.method, m.backends, m.partitions, l.layers, m.kernels, coalesce(b.graph_breaks, 0) AS graph_breaks
FROM methods AS m
LEFT JOIN layers AS l ON l.method = m.method
LEFT JOIN breaks AS b ON b.method = m.method
WHERE (SELECT kind FROM et_trace) = 'plan'
ORDER BY m.first_id;
