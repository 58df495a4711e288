-- Each peak, split by the module that made or owns each tensor.
-- @question peak 3
-- @example examples/unet.pte examples/unet.etrecord
-- @total size_bytes
-- @columns method mem_id
-- @column module The path of the module.
-- @column tensors How many of the tensors at the peak are in this row.
-- @column size_bytes Their bytes. An arena's rows add up to its peak.
-- @column percent Their share of the peak.

INCLUDE PERFETTO MODULE executorch.peak;

SELECT method, mem_id, part AS module, tensors, size_bytes, percent
FROM et_peak_breakdown
WHERE split = 'module'
ORDER BY arena_id, size_bytes DESC, part;
