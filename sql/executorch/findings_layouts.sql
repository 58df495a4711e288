-- The transposes that a delegate adds to a method's images, which would go if those were channels last.

INCLUDE PERFETTO MODULE executorch.buffers;
INCLUDE PERFETTO MODULE executorch.findings_patterns;

CREATE PERFETTO TABLE _et_image_layers AS
WITH calls AS MATERIALIZED (
  SELECT instruction_id, max(kind = 'image_output') AS makes_output
  FROM _et_pattern_instructions
  WHERE kind IN ('image_input', 'image_output')
  GROUP BY instruction_id
)
SELECT l.*, c.makes_output
FROM calls AS c
CROSS JOIN et_layers AS l ON l.instruction_id = c.instruction_id
ORDER BY l.instruction_id, l.layer;

-- The layers whose results another layer reads. A conversion at the very end does not count as one.
CREATE PERFETTO TABLE _et_inner_layers AS
WITH reads AS MATERIALIZED (
  SELECT l.instruction_id, l.layer AS reader, l.operator, a.int_value AS layer
  FROM _et_image_layers AS l
  CROSS JOIN slice AS s ON s.id = l.slice_id
  CROSS JOIN args AS a ON a.arg_set_id = s.arg_set_id
  WHERE +a.flat_key = 'et_layer.reads'
)
SELECT instruction_id, layer
FROM reads
WHERE operator != 'convert' OR (instruction_id, reader) IN (SELECT instruction_id, layer FROM reads);

-- Of the image that the method takes, and of the one that the same call returns, each perhaps beside a conversion.
-- Other transposes do not depend on the input's layout.
CREATE PERFETTO TABLE _et_image_transposes AS
WITH placed AS MATERIALIZED (
  SELECT
    l.method, l.instruction_id, l.layer, l.output_bytes, l.input_layer,
    l.input_layer IS NULL OR (previous.operator = 'convert' AND previous.input_layer IS NULL) AS is_first,
    l.makes_output AND (l.instruction_id, l.layer) NOT IN (SELECT instruction_id, layer FROM _et_inner_layers) AS is_last
  FROM _et_image_layers AS l
  LEFT JOIN et_layers AS previous ON previous.instruction_id = l.instruction_id AND previous.layer = l.input_layer
  WHERE l.inserted AND l.operator GLOB 'transpose*'
)
SELECT * FROM placed WHERE (is_first OR is_last) AND method IN (SELECT method FROM placed WHERE is_first);

-- A transpose's argument and its result would be one tensor. The one that goes is the first of them in the workspace
-- at the input's end, and the last at the output's.
CREATE PERFETTO TABLE _et_transposed_images AS
WITH sides AS (
  SELECT
    a.id, row_number() OVER (PARTITION BY x.instruction_id, x.layer ORDER BY iif(x.is_first, a.first_layer, -a.first_layer)) AS position
  FROM _et_image_transposes AS x
  CROSS JOIN _et_workspace_allocations AS a ON a.call_id = x.instruction_id
  WHERE a.kind = 'intermediate' AND a.size_bytes >= x.output_bytes
    AND (a.first_layer = x.layer OR (a.last_layer = x.layer AND a.first_layer <= x.input_layer))
)
SELECT DISTINCT id FROM sides WHERE position = 1;
