#include "xnnpack_hooks.h"

#include <dlfcn.h>

#include <cstdint>
#include <set>

#include "heap.h"

using heap::Label;
using heap::Scope;

// XNNWeightsCache::reserve_space_heap(size_t), whose header is not in the wheel.
#define RESERVE_IN_CACHE "_ZN10executorch8backends7xnnpack8delegate15XNNWeightsCache18reserve_space_heapEm"

namespace {

// The start of XNNPACK's private `struct xnn_operator`.
struct Operator {
  size_t batch_size, channels;
  const void* convolution_op;
  size_t input_pixel_stride, output_pixel_stride;
  const void* quantization_params;
  const void* packed_weights;
};

std::set<const void*> deleted_weights;

// The library's own definition of a function that is wrapped here.
template <typename Function>
Function* original(Function*, const char* name) {
  Scope scope(Label::Ignored);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

bool held_packed_weights(const void* address) { return deleted_weights.count(address); }

void forget_deleted_operators() { deleted_weights.clear(); }

extern "C" {

int xnn_create_runtime_v4(void* subgraph, void* cache, void* workspace, void* threads, uint32_t flags, void** out) {
  Scope scope(Label::Descriptor);
  return original(xnn_create_runtime_v4, __func__)(subgraph, cache, workspace, threads, flags, out);
}

int xnn_reshape_runtime(void* runtime) {
  Scope scope(Label::Indirection);
  return original(xnn_reshape_runtime, __func__)(runtime);
}

int xnn_plan_memory(void* runtime) {
  Scope scope(Label::Descriptor, Label::Workspace);
  return original(xnn_plan_memory, __func__)(runtime);
}

int xnn_delete_operator(Operator* op) {
  Scope scope(Label::Ignored);
  if (op) deleted_weights.insert(op->packed_weights);
  return original(xnn_delete_operator, __func__)(op);
}

void* reserve_in_cache(void* cache, size_t size) asm(RESERVE_IN_CACHE);
void* reserve_in_cache(void* cache, size_t size) {
  void* space = original(reserve_in_cache, RESERVE_IN_CACHE)(cache, size);
  heap::relabel(space, Label::CachedPacked);
  return space;
}

}  // extern "C"
