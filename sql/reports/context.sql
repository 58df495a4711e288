-- A language model's context: its bytes per token, the longest that a RAM budget allows, and the RAM at another length.
--
-- These are estimates from the shapes in one export.
-- @needs nothing
-- @question fit 6
-- @example examples/decoder -p ram=1MiB -p length=1024
-- @size ram The RAM budget, like 2GiB. It holds the peak with loading, as in `check`.
-- @count length A context length in tokens, like 4096.
-- @predicted
-- @empty This report needs a whole program with get_max_context_len or get_max_seq_len, and state of that length.
-- @column context_length The number of tokens that the program was exported for.
-- @column stated_by The constant method that gives that number.
-- @column state_bytes_per_token What each token adds to the caches.
-- @column bytes_per_token What each token adds to the whole RAM, with the caches.
-- @column bytes_per_token_pair What each pair of tokens adds, through attention masks.
-- @column budget_bytes The budget that you gave.
-- @column estimated_longest_context The longest context to export for within that budget.
-- @column length The length that you gave.
-- @column estimated_ram_bytes The peak RAM of an export with that context.
-- @column ram_basis The basis of the RAM. With `at least`, the RAM may be higher and the longest context shorter.

INCLUDE PERFETTO MODULE executorch.context;

SELECT
  context_length, stated_by, state_bytes_per_token, bytes_per_token, bytes_per_token_pair, $ram AS budget_bytes,
  et_longest_context($ram) AS estimated_longest_context, $length AS length,
  et_ram_at_context($length) AS estimated_ram_bytes,
  (SELECT basis FROM et_totals WHERE part = 'ram_load_peak') AS ram_basis
FROM et_context;
