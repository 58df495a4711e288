-- Each peak, split by the source line that made each tensor.
--
-- Use it to find the lines of your model that are worth changing.
-- @question peak 2
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method mem_id
-- @column source The line of your model that made the tensors, as `file:line`.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. An arena's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS source, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'source'
ORDER BY arena_id, size_bytes DESC, part;
