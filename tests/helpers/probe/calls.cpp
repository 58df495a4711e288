#include "calls.h"

#include "caller.h"

namespace {

int64_t read_number(std::istream& calls) {
  int64_t number = 0;
  calls.read(reinterpret_cast<char*>(&number), sizeof(number));
  check(calls ? Error::Ok : Error::EndOfMethod, "read a call");
  return number;
}

void write_number(std::ostream& results, int64_t number) {
  results.write(reinterpret_cast<const char*>(&number), sizeof(number));
}

// It lasts as long as the process.
EValue read_tensor(std::istream& calls, const TensorInfo& info) {
  int64_t rank = read_number(calls);
  auto* sizes = new int32_t[rank];
  for (int64_t dim = 0; dim < rank; dim++) sizes[dim] = read_number(calls);
  int64_t size = read_number(calls);
  uint8_t* data = caller_bytes(size);
  calls.read(reinterpret_cast<char*>(data), size);
  auto* order = const_cast<uint8_t*>(info.dim_order().data());
  return EValue(etensor::Tensor(new etensor::TensorImpl(info.scalar_type(), rank, sizes, data, order)));
}

void write_tensor(std::ostream& results, const etensor::Tensor& tensor) {
  write_number(results, tensor.scalar_type() == etensor::ScalarType::Float);
  write_number(results, tensor.dim());
  for (int32_t size : tensor.sizes()) write_number(results, size);
  write_number(results, tensor.nbytes());
  results.write(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
}

}  // namespace

void make_calls(
    std::istream& calls,
    std::ostream& results,
    const std::function<Method&(const std::string&)>& find_method) {
  for (std::string name; std::getline(calls, name);) {
    Method& method = find_method(name);
    bind_inputs(method, [&](const TensorInfo& info) { return read_tensor(calls, info); });
    check(method.execute(), "run a method");
    for (size_t i = 0; i < method.outputs_size(); i++) {
      if (method.get_output(i).isTensor()) write_tensor(results, method.get_output(i).toTensor());
    }
  }
}
