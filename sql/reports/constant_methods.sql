-- What the program states about itself, such as get_max_context_len.
-- @needs nothing
-- @question file 6
-- @example examples/decoder
-- @empty The input has no constant methods.
-- @column method A method that runs nothing.
-- @column value What it returns, as JSON.

INCLUDE PERFETTO MODULE executorch.context;

SELECT method, value
FROM et_constant_methods;
