// Prints the size and alignment of what the runtime puts in the method allocator, by our name for each, as CSV.
// It needs only the wheel's headers, so it builds for CPUs that have no wheel. Those headers lack NamedData,
// BackendDelegate and Chain.
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/executor/merged_data_map.h>
#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/platform_memory_allocator.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <cstdio>
#include <optional>

using namespace executorch::runtime;

// Several types are requested one after the other.
template <typename First, typename... Rest>
void print(const char* name) {
  printf("%s,%zu,%zu\n", name, (sizeof(First) + ... + sizeof(Rest)), alignof(First));
}

int main() {
  print<EValue*>("pointer");
  print<EValue>("value");
  print<etensor::TensorImpl>("tensor");
  print<BoxedEvalueList<int64_t>>("boxed_list");
  print<ArrayRef<char>>("boxed_array");
  print<CompileSpec>("compile_spec");
  print<internal::MergedDataMap>("merged_data_map");
  print<OpFunction, InstructionArgs>("instruction");
  print<TensorMeta>("tensor_meta");
  print<internal::PlatformMemoryAllocator>("platform_allocator");
  print<int64_t>("int_item");
  print<etensor::Tensor>("tensor_item");
  print<std::optional<etensor::Tensor>>("optional_tensor_item");
}
