-- The operators that the runtime must link, for a selective build.
--
-- It is the list that ExecuTorch's gen_oplist makes, with the primitive operators. calls counts instructions, not
-- executions. dtypes are those of the tensors that the calls take and return, constants included.
-- @total calls
-- @empty This report needs a program that calls a kernel. One that is wholly delegated calls none.

INCLUDE PERFETTO MODULE executorch.kernels;

SELECT operator, calls, dtypes
FROM et_kernels
ORDER BY operator;
