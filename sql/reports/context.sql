-- A language model's context: its bytes per token, and the longest that a RAM budget allows.
--
-- These are estimates from the shapes in one export.
-- @size ram The RAM budget, like 2GiB.
-- @predicted
-- @empty This report needs a whole program with get_max_context_len or get_max_seq_len, and state of that length.

INCLUDE PERFETTO MODULE executorch.context;

SELECT
  context_length, stated_by, state_bytes_per_token, bytes_per_token, bytes_per_token_pair, $ram AS budget_bytes,
  _et_longest_context($ram) AS estimated_longest_context
FROM et_context;
