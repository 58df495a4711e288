-- All working memory, whether the planner, a delegate or PyTorch made it: buffers, and what is placed in them.

INCLUDE PERFETTO MODULE executorch.layers;
INCLUDE PERFETTO MODULE executorch.tensors;
INCLUDE PERFETTO MODULE executorch.trace;
INCLUDE PERFETTO MODULE executorch.workspaces;

-- Each call that has a workspace or may have one. Calls that take turns in one have the same `fullest_call_id`.
CREATE PERFETTO TABLE _et_workspace_calls AS
WITH sharing AS MATERIALIZED (
  SELECT extract_arg(arg_set_id, 'et_ram_need.method') AS method, extract_arg(arg_set_id, 'et_ram_need.name') AS backend
  FROM slice
  WHERE category = 'et_ram_need' AND extract_arg(arg_set_id, 'et_ram_need.part') = 'delegate_workspace'
    AND extract_arg(arg_set_id, 'et_ram_need.shared_as') IS NOT NULL
), calls AS (
  SELECT
    d.instruction_id, d.method, d.step, d.backend, coalesce(d.temp_bytes, d.allocated_bytes) AS workspace_bytes,
    iif(d.temp_bytes > 0, NULL, d.cause) AS cause,
    CASE WHEN d.temp_bytes > 0 THEN 'exact' WHEN d.allocated_bytes IS NULL THEN 'unknown' ELSE d.basis END AS basis,
    w.peak_live_bytes, w.peak_layer, w.peak_operator,
    iif(d.temp_bytes > 0 OR (d.method, d.backend) IN (SELECT method, backend FROM sharing), NULL, d.instruction_id) AS sole_user
  FROM et_delegates AS d
  LEFT JOIN et_workspaces AS w ON w.instruction_id = d.instruction_id
  -- A backend that states its temp memory has no other. A workspace that is planned is a tensor in an arena.
  WHERE coalesce(d.temp_bytes, d.allocated_bytes) IS NOT 0
)
SELECT *, first_value(instruction_id) OVER (
  PARTITION BY method, backend, sole_user ORDER BY peak_live_bytes DESC NULLS LAST, workspace_bytes DESC, instruction_id
) AS fullest_call_id
FROM calls
ORDER BY instruction_id;

CREATE PERFETTO VIEW _et_workspace_buffers AS
WITH sizes AS (
  -- Beside a lone max(), a bare column comes from the row that has the maximum.
  SELECT fullest_call_id, count() AS calls, max(_et_doubt(basis)) AS doubt, cause
  FROM _et_workspace_calls
  GROUP BY fullest_call_id
), largest AS MATERIALIZED (
  SELECT fullest_call_id, max(workspace_bytes) AS size_bytes FROM _et_workspace_calls GROUP BY fullest_call_id
)
SELECT
  'workspace' AS buffer, c.method, NULL AS mem_id, c.backend AS name, NULL AS device, m.size_bytes,
  _et_basis_of_sum(m.size_bytes, s.doubt) AS basis, c.peak_live_bytes, c.step AS peak_step, c.peak_layer,
  coalesce(l.operator, c.peak_operator) AS peak_operator, l.module AS peak_module, l.source AS peak_source, s.calls,
  s.cause AS note, NULL AS arena_id, c.instruction_id AS call_id
FROM sizes AS s
CROSS JOIN largest AS m ON m.fullest_call_id = s.fullest_call_id
CROSS JOIN _et_workspace_calls AS c ON c.instruction_id = s.fullest_call_id
LEFT JOIN et_layers AS l ON l.instruction_id = c.instruction_id AND l.layer = c.peak_layer;

-- One row per arena, workspace or device of each method. A workspace that several calls share has one row, which
-- shows its fullest call. Methods can share a buffer too, so take totals from `et_totals`.
CREATE PERFETTO TABLE et_buffers(
  -- What `buffer_id` columns refer to. The largest buffer is 0, and those of unknown size come last.
  id LONG,
  -- `arena`, `workspace` or `device`.
  buffer STRING,
  -- The method.
  method STRING,
  -- As in `et_arenas`. A workspace has none.
  mem_id LONG,
  -- A workspace's backend. Otherwise the name that the user gave it, or else its device unless that is a program's CPU.
  name STRING,
  -- Such as `cpu` or `cuda:1`. NULL for a workspace.
  device STRING,
  -- An arena's planned size, or the most that any call needs of a workspace. NULL for a device, and when unknown.
  size_bytes LONG,
  -- Of that size: `exact`, `modelled`, `at least` or `unknown`. NULL for a device.
  basis STRING,
  -- The most bytes that are live at one moment. NULL for a workspace whose contents are unknown.
  peak_live_bytes LONG,
  -- The first step that reaches the peak, which for a workspace is its fullest call. NULL for an empty arena.
  peak_step LONG,
  -- In a workspace, the first layer of that call that reaches the peak.
  peak_layer LONG,
  -- What runs then. `(entry)` is before the first instruction.
  peak_operator STRING,
  -- That operator's module.
  peak_module STRING,
  -- That operator's source line.
  peak_source STRING,
  -- How many delegate calls use a workspace.
  calls LONG,
  -- Why its figures may fall short of the truth.
  note STRING,
  -- An arena or a device, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- A workspace's fullest call, in `et_instructions`.
  call_id JOINID(et_instructions.id)
) AS
WITH buffers AS (
  SELECT * FROM _et_workspace_buffers
  UNION ALL
  SELECT
    iif(t.kind = 'profile', 'device', 'arena'), u.method, u.mem_id, u.arena, a.device, u.planned_bytes,
    CASE WHEN u.planned_bytes IS NOT NULL THEN 'exact' WHEN t.kind = 'plan' THEN 'unknown' END,
    u.peak_live_bytes, u.peak_step, NULL, u.peak_operator, u.peak_module, u.peak_source, NULL, u.note, u.arena_id, NULL
  FROM et_peak_usage AS u
  CROSS JOIN et_arenas AS a ON a.id = u.arena_id
  CROSS JOIN et_trace AS t
)
SELECT row_number() OVER (ORDER BY coalesce(size_bytes, peak_live_bytes) DESC NULLS LAST, call_id, arena_id) - 1 AS id, *
FROM buffers
ORDER BY id;

CREATE PERFETTO INDEX _et_buffers_by_arena ON et_buffers(arena_id);

CREATE PERFETTO INDEX _et_buffers_by_call ON et_buffers(call_id);

-- The tensors of `et_tensors` that are live at their arena's peak.
CREATE PERFETTO TABLE et_peak_tensors(
  -- The tensor, in `et_tensors`.
  tensor_id LONG,
  -- The arena, in `et_arenas`.
  arena_id JOINID(et_arenas.id),
  -- Its size, less any bytes that a lower tensor also covers. These add up to the peak.
  counted_bytes LONG,
  -- In a profile, its category at that step.
  category STRING
) AS
WITH live AS (
  SELECT
    t.id, t.arena_id, t.offset, t.size_bytes, t.category, p.peak_step,
    max(t.offset + t.size_bytes) OVER (
      PARTITION BY t.arena_id ORDER BY t.offset, t.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS covered_to
  FROM et_tensors AS t
  CROSS JOIN et_peak_usage AS p ON p.arena_id = t.arena_id
  WHERE p.peak_step BETWEEN t.first_step AND t.last_step
)
SELECT
  id AS tensor_id,
  arena_id,
  iif(
    covered_to > live.offset AND (SELECT kind FROM et_trace) = 'plan',
    max(0, live.offset + size_bytes - covered_to),
    size_bytes
  ) AS counted_bytes,
  coalesce((
    SELECT c.category FROM et_category_changes AS c
    WHERE c.tensor_id = live.id AND c.step <= peak_step
    ORDER BY c.step DESC LIMIT 1
  ), category) AS category
FROM live
ORDER BY tensor_id;

-- A workspace's tensor is described by the layer that makes it.
CREATE PERFETTO TABLE _et_workspace_allocations AS
WITH tensors AS (
  SELECT
    extract_arg(arg_set_id, 'et_workspace_tensor.operator_id') AS call_id,
    extract_arg(arg_set_id, 'et_workspace_tensor.name') AS name,
    extract_arg(arg_set_id, 'et_workspace_tensor.kind') AS kind,
    extract_arg(arg_set_id, 'et_workspace_tensor.offset') AS offset,
    extract_arg(arg_set_id, 'et_workspace_tensor.size_bytes') AS size_bytes,
    extract_arg(arg_set_id, 'et_workspace_tensor.shape') AS shape,
    extract_arg(arg_set_id, 'et_workspace_tensor.dtype') AS dtype,
    extract_arg(arg_set_id, 'et_workspace_tensor.first_layer') AS first_layer,
    extract_arg(arg_set_id, 'et_workspace_tensor.last_layer') AS last_layer,
    extract_arg(arg_set_id, 'et_workspace_tensor.dynamic') AS dynamic,
    id AS slice_id
  FROM slice
  WHERE category = 'et_workspace_tensor'
)
SELECT
  (SELECT coalesce(max(id), -1) FROM _et_all_tensors) + row_number() OVER (ORDER BY t.call_id, t.first_layer, t.offset) AS id,
  b.id AS buffer_id, c.method, c.step, t.*, coalesce(l.operator, s.operator) AS operator, l.module, l.source, l.stack_id,
  t.call_id = b.call_id AND b.peak_layer BETWEEN t.first_layer AND t.last_layer AS at_peak
FROM tensors AS t
CROSS JOIN _et_workspace_calls AS c ON c.instruction_id = t.call_id
CROSS JOIN et_buffers AS b ON b.call_id = c.fullest_call_id
LEFT JOIN et_layers AS l ON l.instruction_id = t.call_id AND l.layer = t.first_layer
LEFT JOIN et_workspace_live_bytes AS s ON s.instruction_id = t.call_id AND s.layer = t.first_layer
ORDER BY id;

-- One row per allocation in any buffer, and for a workspace those of all its calls. Views and in-place results belong
-- to the allocation that they alias.
CREATE PERFETTO VIEW et_allocations(
  -- Unique. Outside a workspace, it is the id in `et_tensors`.
  id LONG,
  -- The buffer, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- `arena`, `workspace` or `device`.
  buffer STRING,
  -- The method.
  method STRING,
  -- The buffer's mem_id. A workspace has none.
  mem_id LONG,
  -- As in `et_tensors`. In a workspace it is made from its layer, like `convolution_3`, and is unique within the call.
  name STRING,
  -- As in `et_tensors`. A workspace has `intermediate`, and the `scratch` of one layer.
  kind STRING,
  -- Its first byte in the buffer. In a profile, its address.
  offset LONG,
  -- At its upper-bound shape. In an arena it is unaligned, and in a workspace it is what the backend reserves.
  size_bytes LONG,
  -- Like `[1, 3, 224, 224]`. In a workspace, it is in the backend's own order.
  shape STRING,
  -- Like `float32`.
  dtype STRING,
  -- The first step at which it is live. In a workspace, that of its call.
  first_step LONG,
  -- The last step at which it is live.
  last_step LONG,
  -- In a workspace, the layer that makes it.
  first_layer LONG,
  -- In a workspace, the last layer that needs it.
  last_layer LONG,
  -- Whether it is live at its buffer's peak.
  at_peak BOOL,
  -- What it adds to that peak: its size, less any bytes that a lower tensor also covers. These add up to the peak.
  counted_bytes LONG,
  -- The operator or layer that made it.
  operator STRING,
  -- The module that made or owns it.
  module STRING,
  -- `file:line` of the code that made it.
  source STRING,
  -- In a profile, its category at the peak, or its first if it is not live then.
  category STRING,
  -- Whether its shape is an upper bound. In a workspace, whether it is computed from such a tensor. NULL when unknown.
  dynamic BOOL,
  -- Whether the file leaves open that it is an alias of another tensor.
  ambiguous BOOL,
  -- Whether it is state that several methods share.
  shared BOOL,
  -- In a workspace, its delegate call, in `et_instructions`.
  call_id JOINID(et_instructions.id),
  -- The whole stack, in `et_stacks`.
  stack_id JOINID(et_stacks.id),
  -- Its row in Perfetto's `slice` table.
  slice_id JOINID(slice.id)
) AS
SELECT
  t.id, b.id AS buffer_id, b.buffer, t.method, t.mem_id, t.name, t.kind, t.offset, t.size_bytes, t.shape, t.dtype,
  t.first_step, t.last_step, NULL AS first_layer, NULL AS last_layer,
  b.peak_step BETWEEN t.first_step AND t.last_step AS at_peak, coalesce(p.counted_bytes, 0) AS counted_bytes,
  t.operator, t.module, t.source, coalesce(p.category, t.category) AS category, t.dynamic, t.ambiguous, t.shared,
  NULL AS call_id, t.stack_id, t.slice_id
FROM et_buffers AS b
CROSS JOIN et_tensors AS t ON t.arena_id = b.arena_id
LEFT JOIN et_peak_tensors AS p ON p.tensor_id = t.id
UNION ALL
SELECT
  id, buffer_id, 'workspace', method, NULL, name, kind, offset, size_bytes, shape, dtype, step, step, first_layer,
  last_layer, at_peak, at_peak * size_bytes, operator, module, source, NULL, dynamic, 0, 0, call_id, stack_id, slice_id
FROM _et_workspace_allocations;

-- The live bytes of every buffer: an arena's or a device's by step, and a workspace's by layer of each of its calls.
CREATE PERFETTO VIEW et_buffer_live_bytes(
  -- The buffer, in `et_buffers`.
  buffer_id JOINID(et_buffers.id),
  -- In a workspace, the delegate call, in `et_instructions`.
  call_id JOINID(et_instructions.id),
  -- The step. A profile has a row only where the bytes change.
  step LONG,
  -- In a workspace, the layer.
  layer LONG,
  -- The bytes that are live then.
  live_bytes LONG
) AS
SELECT b.id AS buffer_id, NULL AS call_id, l.step, NULL AS layer, l.live_bytes
FROM et_buffers AS b
CROSS JOIN et_live_bytes AS l ON l.arena_id = b.arena_id
UNION ALL
SELECT b.id, c.instruction_id, c.step, l.layer, l.live_bytes
FROM _et_workspace_calls AS c
CROSS JOIN et_buffers AS b ON b.call_id = c.fullest_call_id
CROSS JOIN et_workspace_live_bytes AS l ON l.instruction_id = c.instruction_id;
