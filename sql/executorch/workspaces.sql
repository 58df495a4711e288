-- What a delegate keeps in its own workspace, layer by layer. These are predictions, for `et_assumptions`.

INCLUDE PERFETTO MODULE executorch.delegates;

-- One row per layer of a delegate call, after the backend's own rewrites.
CREATE PERFETTO TABLE et_workspace_live_bytes(
  -- The delegate call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The layer, from 0 in the order that they run.
  layer LONG,
  -- Like `convolution`.
  operator STRING,
  -- Where it is drawn, like `slice.ts`.
  ts TIMESTAMP,
  -- The bytes of the workspace that are live while it runs.
  live_bytes LONG
) AS
SELECT
  d.instruction_id,
  extract_arg(c.arg_set_id, 'et_workspace_sample.layer') AS layer,
  extract_arg(c.arg_set_id, 'et_workspace_sample.operator') AS operator,
  c.ts,
  CAST(c.value AS INTEGER) AS live_bytes
FROM counter AS c
CROSS JOIN et_delegates AS d ON d.instruction_id = extract_arg(c.arg_set_id, 'et_workspace_sample.operator_id')
WHERE c.arg_set_id IS NOT NULL AND EXISTS (SELECT 1 FROM et_delegates WHERE allocated_bytes IS NOT NULL)
ORDER BY d.instruction_id, layer;

CREATE PERFETTO INDEX _et_workspace_live_bytes_by_layer ON et_workspace_live_bytes(instruction_id, layer);

-- Each delegate call's workspace, and the most of it that is ever live.
CREATE PERFETTO TABLE et_workspaces(
  -- The delegate call, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The method.
  method STRING,
  -- The step of the delegate call.
  step LONG,
  -- Like `XnnpackBackend`.
  backend STRING,
  -- The size of the workspace, if this call had its own.
  workspace_bytes LONG,
  -- The most bytes that are live during one layer.
  peak_live_bytes LONG,
  -- The first layer that reaches the peak.
  peak_layer LONG,
  -- That layer's operator.
  peak_operator STRING
) AS
WITH ranked AS (
  SELECT *, row_number() OVER (PARTITION BY instruction_id ORDER BY live_bytes DESC, layer) AS position
  FROM et_workspace_live_bytes
)
SELECT
  d.instruction_id, d.method, d.step, d.backend, d.allocated_bytes AS workspace_bytes,
  r.live_bytes AS peak_live_bytes, r.layer AS peak_layer, r.operator AS peak_operator
FROM ranked AS r
CROSS JOIN et_delegates AS d ON d.instruction_id = r.instruction_id
WHERE r.position = 1
ORDER BY d.instruction_id;
