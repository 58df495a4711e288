-- One row: what the trace knows of where its work and its tensors come from.
-- @needs instructions tensors

WITH origins AS (
  SELECT module, source FROM et_instructions
  UNION ALL SELECT module, source FROM et_layers
  UNION ALL SELECT module, source FROM et_tensors WHERE kind NOT IN ('input', 'state')
)
SELECT
  EXISTS (SELECT 1 FROM et_instructions) AS has_work,
  EXISTS (SELECT 1 FROM et_tensors) AS has_tensors,
  EXISTS (SELECT 1 FROM origins WHERE module IS NOT NULL) AS has_modules,
  EXISTS (SELECT 1 FROM origins WHERE source IS NOT NULL) AS has_sources;
