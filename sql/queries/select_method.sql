-- Follows the selection module in SQL that is pasted elsewhere, so that it answers for $method there too.

CREATE OR REPLACE PERFETTO TABLE _et_selection AS
SELECT $method AS method;
