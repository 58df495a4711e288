-- Whether the input has a memory plan. A program whose methods need no arena has one too.

SELECT
  EXISTS (SELECT 1 FROM et_arenas WHERE planned_bytes IS NOT NULL)
  OR EXISTS (SELECT 1 FROM et_file_parts AS p, et_methods WHERE p.part = 'graph' AND p.name != 'table of contents') AS has_plan;
