// What an application does around the runtime, whichever way it loads a program.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <map>
#include <string>
#include <vector>

#include "heap.h"

using namespace executorch::runtime;

// XNNPACK's kernels may read a little past the end of a tensor.
constexpr size_t kSlackBytes = 64;

class Arguments {
 public:
  Arguments(int count, char** words) {
    for (int i = 1; i < count; i++) {
      std::string word = words[i];
      size_t equals = word.find('=');
      values_[word.substr(0, equals)].push_back(word.substr(equals + 1));
    }
  }
  std::vector<std::string> all(const std::string& key) { return values_[key]; }
  std::string one(const std::string& key, const std::string& fallback = "") {
    return values_[key].empty() ? fallback : values_[key].back();
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

inline void check(Error error, const char* step) {
  if (error == Error::Ok) return;
  fprintf(stderr, "cannot %s: error 0x%x\n", step, static_cast<unsigned>(error));
  _Exit(1);
}

template <typename T>
T take(Result<T> result, const char* step) {
  check(result.error(), step);
  return std::move(result.get());
}

// Makes a call into the runtime, counting what it allocates. The probe's own memory is not counted.
template <typename Call>
auto counted(Call call) {
  heap::Scope scope(heap::Label::Other);
  return call();
}

// Zeroed and aligned memory of the caller's, which lasts as long as the process.
inline uint8_t* caller_bytes(size_t size) {
  auto address = reinterpret_cast<uintptr_t>(calloc(size + 2 * kSlackBytes, 1));
  return reinterpret_cast<uint8_t*>((address + kSlackBytes - 1) / kSlackBytes * kSlackBytes);
}

// A tensor at its largest shape, which lasts as long as the process.
inline EValue zeros(const TensorInfo& info) {
  auto* sizes = const_cast<int32_t*>(info.sizes().data());
  auto* order = const_cast<uint8_t*>(info.dim_order().data());
  uint8_t* data = caller_bytes(info.nbytes());
  return EValue(etensor::Tensor(new etensor::TensorImpl(info.scalar_type(), info.sizes().size(), sizes, data, order)));
}

// Gives a method the tensors that `make` returns, and room for the outputs that the plan leaves out.
template <typename Make>
void bind_inputs(Method& method, Make make) {
  MethodMeta meta = method.method_meta();
  for (size_t i = 0; i < meta.num_inputs(); i++) {
    bool is_tensor = meta.input_tag(i).get() == Tag::Tensor;
    EValue input = is_tensor ? make(meta.input_tensor_meta(i).get()) : method.get_input(i);
    check(method.set_input(input, i), "set an input");
  }
  for (size_t i = 0; i < meta.num_outputs(); i++) {
    const EValue& output = method.get_output(i);
    if (!output.isTensor() || output.toTensor().const_data_ptr()) continue;
    size_t size = meta.output_tensor_meta(i)->nbytes();
    if (size) check(method.set_output_data_ptr(caller_bytes(size), size, i), "set an output");
  }
}

inline void bind_zeros(Method& method) { bind_inputs(method, zeros); }
