-- What a program states about itself, and how a language model's RAM grows with its context.

INCLUDE PERFETTO MODULE executorch.ram;
INCLUDE PERFETTO MODULE executorch.trace;

-- The methods that run nothing and return a few numbers or words, such as `get_max_context_len`.
CREATE PERFETTO TABLE et_constant_methods(
  -- The method.
  method STRING,
  -- What it returns, as JSON.
  value STRING
) AS
SELECT extract_arg(arg_set_id, 'et_method.name') AS method, extract_arg(arg_set_id, 'et_method.constant') AS value
FROM slice
WHERE category = 'et_method' AND extract_arg(arg_set_id, 'et_method.constant') IS NOT NULL
  AND _et_is_selected!(extract_arg(arg_set_id, 'et_method.name'));

-- One row for a program that states its context length and has state of that length, with all its methods loaded.
-- These are estimates: whatever has a dimension of that length is taken to grow with it.
CREATE PERFETTO TABLE et_context(
  -- In tokens.
  context_length LONG,
  -- The constant method that states it.
  stated_by STRING,
  -- What each token adds to the caches.
  state_bytes_per_token LONG,
  -- What it adds to the RAM: the caches, temporaries, workspaces, and tables that the loader copies.
  bytes_per_token LONG,
  -- What each pair of tokens adds, through masks.
  bytes_per_token_pair LONG
) AS
SELECT
  extract_arg(arg_set_id, 'et_context.length') AS context_length,
  extract_arg(arg_set_id, 'et_context.source') AS stated_by,
  extract_arg(arg_set_id, 'et_context.state_bytes_per_token') AS state_bytes_per_token,
  extract_arg(arg_set_id, 'et_context.bytes_per_token') AS bytes_per_token,
  extract_arg(arg_set_id, 'et_context.bytes_per_token_pair') AS bytes_per_token_pair
FROM slice
WHERE category = 'et_context' AND extract_arg(arg_set_id, 'et_context.method_count') = (SELECT count() FROM et_methods);

-- An estimate of the longest context for which an export would fit a budget, or 0.
CREATE PERFETTO FUNCTION et_longest_context(
  -- The budget for `ram_load_peak`.
  budget_bytes LONG
)
RETURNS LONG AS
-- With n tokens, what grows takes linear * n + square * n^2 bytes. This solves that for the room that the budget leaves.
WITH growth AS (
  SELECT context_length AS n, 1.0 * bytes_per_token AS linear, 1.0 * bytes_per_token_pair AS square FROM et_context
), terms AS (
  SELECT linear, square, max(0, $budget_bytes - t.size_bytes + linear * n + square * n * n) AS room
  FROM growth, et_totals AS t
  WHERE t.part = 'ram_load_peak'
)
SELECT CAST(iif(room = 0, 0, 2 * room / (linear + sqrt(linear * linear + 4 * square * room))) + 1e-9 AS INTEGER)
FROM terms;

-- An estimate of `ram_load_peak` for an export with another context.
CREATE PERFETTO FUNCTION et_ram_at_context(
  -- The length of that context.
  tokens LONG
)
RETURNS LONG AS
SELECT CAST(
  t.size_bytes + 1.0 * ($tokens - c.context_length) * (c.bytes_per_token + 1.0 * c.bytes_per_token_pair * ($tokens + c.context_length))
  AS INTEGER
)
FROM et_context AS c, et_totals AS t
WHERE t.part = 'ram_load_peak';
