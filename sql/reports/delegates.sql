-- Each delegate: its blob, its memory, and the tensors that cross its boundary.
--
-- An empty workspace_bytes is unknown, not 0. Delegates can share a workspace and weights, so take totals from provision.
-- @needs nothing
-- @question fit 3
-- @example examples/xnnpack/classifier.pte
-- @predicted
-- @columns method step
-- @column backend The backend that runs the call, such as `XnnpackBackend`.
-- @column built_for The accelerator and memory mode that it was compiled for.
-- @column workspace_bytes The working memory that the call needs, wherever that comes from.
-- @column temp_bytes The part of the workspace that the runtime's temp allocator must supply.
-- @column fast_scratch_bytes What it needs besides in a second, faster memory.
-- @column packed_bytes Its weights, once the backend has copied them to RAM in its own layout.
-- @column table_bytes The tables of pointers that its convolutions and poolings build.
-- @column overhead_bytes The rest of what it takes from the heap.
-- @columns basis
-- @column blob_bytes The size of its compiled graph in the file. Weights that are stored as named data are not in it.
-- @column input_bytes The size of the tensors that the call reads. A part that `optimize` placed counts as its whole.
-- @column output_bytes The size of the tensors that it writes.
-- @column inputs The name, type and shape of each input.
-- @column outputs The same for each output.
-- @column call_count How many steps call it, if several do. The row describes the first.

INCLUDE PERFETTO MODULE executorch.dataflow;
INCLUDE PERFETTO MODULE executorch.delegates;

WITH counts AS MATERIALIZED (
  SELECT first_call_id, count() AS call_count FROM et_delegates GROUP BY first_call_id
)
SELECT
  d.method, d.step, d.backend, d.built_for, d.workspace_bytes, d.temp_bytes, d.fast_scratch_bytes, d.packed_bytes,
  d.table_bytes, d.overhead_bytes, d.basis, d.blob_bytes,
  sum(iif(u.is_write, 0, t.size_bytes)) AS input_bytes,
  sum(u.is_write * t.size_bytes) AS output_bytes,
  group_concat(iif(u.is_write, NULL, t.name || ' ' || t.dtype || t.shape), ', ') AS inputs,
  group_concat(iif(u.is_write, t.name || ' ' || t.dtype || t.shape, NULL), ', ') AS outputs,
  nullif(c.call_count, 1) AS call_count
FROM et_delegates AS d
CROSS JOIN counts AS c ON c.first_call_id = d.instruction_id
LEFT JOIN et_tensor_uses AS u ON u.instruction_id = d.instruction_id
LEFT JOIN et_all_tensors AS t ON t.id = u.tensor_id
GROUP BY d.instruction_id
ORDER BY d.instruction_id;
