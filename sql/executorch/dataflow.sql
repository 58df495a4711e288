-- Which instruction reads and writes which tensor.
-- @needs instructions tensors

INCLUDE PERFETTO MODULE executorch.tensors;

-- One row per tensor that an instruction reads or writes. Constants are left out.
CREATE PERFETTO TABLE et_tensor_uses(
  -- The instruction, in `et_instructions`.
  instruction_id JOINID(et_instructions.id),
  -- The tensor, in `et_tensors` or `et_unplanned_tensors`.
  tensor_id LONG,
  -- The version read, or the version made. A tensor starts at 0, and each later write adds 1.
  version LONG,
  -- Whether this is a write.
  is_write BOOL
) AS
WITH uses AS (
  SELECT i.id AS instruction_id, a.int_value AS tensor_id, a.flat_key = 'et_operator.writes' AS is_write
  FROM et_instructions AS i
  CROSS JOIN slice AS s ON s.id = i.slice_id
  CROSS JOIN args AS a ON a.arg_set_id = s.arg_set_id
  WHERE +a.flat_key IN ('et_operator.reads', 'et_operator.writes')
)
SELECT
  u.instruction_id,
  u.tensor_id,
  sum(u.is_write AND u.instruction_id IS NOT t.producer_id) OVER (
    PARTITION BY u.tensor_id ORDER BY u.instruction_id, u.is_write
  ) AS version,
  u.is_write
FROM uses AS u
CROSS JOIN _et_all_tensors AS t ON t.id = u.tensor_id
ORDER BY u.instruction_id;

CREATE PERFETTO INDEX _et_tensor_uses_by_tensor ON et_tensor_uses(tensor_id, version);

-- What a tensor came from and what it feeds, directly or not.
CREATE PERFETTO FUNCTION et_lineage(
  -- The tensor, in `et_tensors` or `et_unplanned_tensors`.
  subject LONG,
  -- One version of it, or NULL for all.
  subject_version LONG
)
RETURNS TABLE(
  -- `came from` or `feeds`.
  relation STRING,
  -- The related tensor.
  tensor_id LONG,
  -- Its version.
  version LONG,
  -- Whether one instruction joins the two.
  direct BOOL,
  -- The instruction that wrote that version.
  writer_id LONG
) AS
-- Going up, a walk leaves an instruction by what it reads; going down, by what it writes.
-- The uses are materialized because a recursive query pays for a whole Perfetto table at every lookup.
WITH RECURSIVE uses AS MATERIALIZED (
  SELECT * FROM et_tensor_uses
), reached(instruction_id, up, direct) AS (
  SELECT instruction_id, is_write, 1 FROM uses
  WHERE tensor_id = $subject AND version = coalesce($subject_version, version)
  UNION
  SELECT arriving.instruction_id, r.up, 0
  FROM reached AS r
  CROSS JOIN uses AS leaving ON leaving.instruction_id = r.instruction_id AND leaving.is_write = 1 - r.up
  CROSS JOIN uses AS arriving
    ON arriving.tensor_id = leaving.tensor_id AND arriving.version = leaving.version AND arriving.is_write = r.up
)
SELECT
  iif(r.up, 'came from', 'feeds') AS relation, u.tensor_id, u.version, max(r.direct) AS direct,
  w.instruction_id AS writer_id
FROM reached AS r
CROSS JOIN uses AS u ON u.instruction_id = r.instruction_id AND u.is_write = 1 - r.up
LEFT JOIN uses AS w ON w.tensor_id = u.tensor_id AND w.version = u.version AND w.is_write = 1
WHERE u.tensor_id != $subject OR u.version != $subject_version
GROUP BY r.up, u.tensor_id, u.version;
