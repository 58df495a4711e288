-- What is over a fifth of a program's RAM, flash or time that no listed finding accounts for, with why it is needed.

INCLUDE PERFETTO MODULE executorch.findings_rules;

CREATE PERFETTO TABLE _et_unexplained_ram AS
WITH sizes AS (
  SELECT part, size_bytes FROM et_ram_parts
  UNION ALL SELECT ram_part, -size_bytes FROM _et_notable_rows WHERE resource = 'ram' AND NOT is_fault
  UNION ALL
  SELECT part, -size_bytes FROM et_ram_parts
  WHERE part IN ('file_copy', 'locked_pages') AND 'file_loader' IN (SELECT rule FROM _et_notable_rows)
  UNION ALL
  SELECT part, -size_bytes FROM et_ram_parts
  WHERE part IN ('arena', 'delegate_workspace') AND 'unsplit' IN (SELECT rule FROM _et_notable_rows)
    AND (SELECT optimized_peak_bytes - split_peak_bytes - table_bytes FROM et_outlook) > size_bytes / 4
)
SELECT s.part, sum(s.size_bytes) AS size_bytes, t.size_bytes AS whole
FROM sizes AS s, et_totals AS t
WHERE t.part = 'ram_total' AND s.part IS NOT NULL
GROUP BY s.part
HAVING _et_over_a_fifth(sum(s.size_bytes), t.size_bytes);

CREATE PERFETTO VIEW _et_state_findings AS
SELECT buffer_id FROM _et_notable_rows WHERE rule IN ('large_state', 'trainable_weights', 'float_cache');

-- The largest tensor at a peak that no listed finding is about. Beside max(), a bare column comes from its row.
CREATE PERFETTO VIEW _et_largest_unexplained AS
SELECT
  iif(p.buffer = 'arena', 'arena', 'delegate_workspace') AS part, max(p.counted_bytes) AS size_bytes, p.kind,
  p.name || coalesce(' ' || p.dtype || p.shape, '') || _et_at_line(p.source) AS tensor
FROM _et_at_peak AS p
WHERE p.id NOT IN (SELECT id FROM _et_claimed_tensors WHERE rule IN (SELECT rule FROM _et_notable_rows))
  AND p.id NOT IN (SELECT id FROM _et_upsampled_outputs)
  AND NOT (p.kind = 'state' AND p.buffer_id IN (SELECT buffer_id FROM _et_state_findings))
GROUP BY p.buffer;

CREATE PERFETTO VIEW _et_needed_ram AS
WITH words(part, finding, advice) AS (
  VALUES
    ('arena', 'Tensors in the arenas', 'Each step needs its arguments, its result and all that later steps read'),
    ('delegate_workspace', 'Tensors inside the delegates', 'Each layer needs its arguments, its result and all that later layers read'),
    ('caller', 'The buffers that the application supplies', 'The plan leaves these inputs, outputs or states to it'),
    ('packed_weights', 'The delegates'' weights', 'They are computed on in RAM, so only fewer weights or fewer bits need less'),
    ('delegate_tables', 'The delegates'' tables of pointers', 'They follow the number of pixels'),
    ('delegate_overhead', 'The delegates'' own records', 'They keep one for each partition, layer and tensor'),
    ('method_allocator', 'The runtime''s own records', 'It keeps one for each tensor and instruction of a loaded method'),
    ('temp_allocator', 'What kernels and delegates borrow during a call', 'The call that borrows the most decides it'),
    ('fast_scratch', 'The accelerator''s fast memory', 'Its compiler was allowed to use that much'),
    ('file_copy', 'The file''s contents', 'The runtime reads the graph and the constants there, in every run'),
    ('locked_pages', 'The file''s locked pages', 'The runtime reads the graph and the constants there, in every run')
)
SELECT
  NULL AS method, 'ram' AS resource, r.size_bytes, r.size_bytes AS amount, r.whole,
  w.finding || coalesce(', such as ' || t.tensor, '') AS finding,
  CASE t.kind
    WHEN 'input' THEN 'The application writes that input there, so only a smaller shape or type needs less'
    WHEN 'output' THEN 'The application reads that output there, so only a smaller shape or type needs less'
    WHEN 'state' THEN 'That state is kept from run to run'
    ELSE w.advice
  END AS advice
FROM _et_unexplained_ram AS r
CROSS JOIN words AS w ON w.part = r.part
LEFT JOIN _et_largest_unexplained AS t ON t.part = r.part;

CREATE PERFETTO VIEW _et_needed_flash AS
WITH sizes AS (
  SELECT iif(part IN ('graph', 'bundle', 'debug_info', 'padding'), part, 'weights') AS part,
    size_bytes + coalesce(external_bytes, 0) AS size_bytes
  FROM et_file_parts
  UNION ALL SELECT 'weights', -size_bytes FROM _et_notable_rows WHERE resource = 'flash' AND is_about_stored_weights
  UNION ALL
  SELECT 'weights', -stored_bytes FROM _et_float_filters
  WHERE EXISTS (SELECT 1 FROM _et_notable_rows WHERE rule IN ('float_weights', 'float_layers'))
), words(part, finding, advice) AS (
  VALUES
    (
      'weights', 'Weights' || iif('delegate' IN (SELECT part FROM et_file_parts), ' and compiled delegates', ''),
      'Only fewer layers, fewer weights or fewer bits need less'
    ),
    ('graph', 'The graph', 'It describes each tensor and instruction'),
    ('bundle', 'Test cases', 'A bundle carries them, and the plain .pte does not')
)
SELECT NULL AS method, 'flash' AS resource, sum(s.size_bytes) AS size_bytes, sum(s.size_bytes) AS amount, t.size_bytes AS whole,
  w.finding, w.advice
FROM sizes AS s
CROSS JOIN words AS w ON w.part = s.part
CROSS JOIN et_totals AS t ON t.part = 'flash_total'
GROUP BY s.part
HAVING _et_over_a_fifth(sum(s.size_bytes), t.size_bytes);

-- The work that a listed finding is about.
CREATE PERFETTO TABLE _et_explained_work AS
WITH blamed AS (
  SELECT p.kind AS rule, p.method, m.instruction_id, -1 AS layer
  FROM _et_pattern_instructions AS m
  CROSS JOIN _et_patterns AS p ON p.id = m.pattern_id
  UNION ALL SELECT 'layout_transposes', method, instruction_id, layer FROM _et_image_transposes
  UNION ALL SELECT 'slow_for_size', method, instruction_id, coalesce(layer, -1) FROM _et_slow_work
)
SELECT instruction_id, layer FROM blamed WHERE (rule, method) IN (SELECT rule, method FROM _et_notable_rows WHERE resource = 'time');

CREATE PERFETTO VIEW _et_needed_time AS
WITH operators AS (
  SELECT t.method, t.operator, t.kind, sum(t.time_per_run) AS time, sum(c.macs) AS macs, sum(c.moved_bytes) AS moved_bytes
  FROM et_whole_time AS t
  LEFT JOIN et_compute AS c ON c.instruction_id = t.instruction_id AND c.layer IS t.layer
  WHERE t.is_main_phase AND (t.instruction_id, coalesce(t.layer, -1)) NOT IN (SELECT instruction_id, layer FROM _et_explained_work)
  GROUP BY t.method, t.operator
)
SELECT
  o.method, 'time' AS resource, o.moved_bytes AS size_bytes, o.time AS amount, m.time AS whole,
  o.operator || iif(o.kind = 'layer', ' layers', '') AS finding,
  CASE
    WHEN o.kind = 'delegate' THEN 'The dump does not show which of its layers take that time'
    WHEN o.macs > 0 THEN printf('That is the model''s own arithmetic: %,d multiply-accumulates', o.macs)
      || iif(o.operator GLOB 'aten::*', ', in a plain CPU kernel', '')
    WHEN o.macs = 0 THEN 'That time follows the ' || _et_size(o.moved_bytes) || ' that are read and written'
    ELSE 'The model asks for that work; the op_time and slowest reports show where'
  END AS advice
FROM operators AS o
CROSS JOIN _et_method_times AS m ON m.method = o.method
WHERE 5 * o.time > m.time AND o.method NOT IN (SELECT method FROM _et_stalled_medians)
  AND EXISTS (SELECT 1 FROM et_assumptions) AND o.method NOT IN (SELECT method FROM _et_notable_rows WHERE rule = 'no_delegate');

CREATE PERFETTO VIEW _et_finding_needed AS
SELECT * FROM _et_needed_ram
UNION ALL SELECT * FROM _et_needed_flash
UNION ALL SELECT * FROM _et_needed_time;
