-- What the program states about itself, such as get_max_context_len.
-- @empty The input has no constant methods.

INCLUDE PERFETTO MODULE executorch.context;

SELECT method, value
FROM et_constant_methods;
