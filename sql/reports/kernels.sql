-- The operators that the runtime must link, for a selective build.
--
-- It is the list that ExecuTorch's gen_oplist makes, with the primitive operators.
-- @needs nothing
-- @question file 5
-- @example examples/unet.pte
-- @total calls
-- @empty This report needs a program that calls a kernel. One that is wholly delegated calls none.
-- @column operator The operator, with its overload.
-- @column calls How many instructions call it, in all methods.
-- @column dtypes The types of the tensors that those take and return, constants included.

INCLUDE PERFETTO MODULE executorch.kernels;

SELECT operator, calls, dtypes
FROM et_kernels
ORDER BY operator;
