// Runs methods on given inputs, and writes what they return.
//
// The calls are a stream: a method's name on a line, and then each of its tensor inputs. The results are the tensor
// outputs of all calls. A tensor is its rank, its sizes and its byte count, as 64-bit numbers, and then its bytes.
// Before that, a result has a 1 if it holds float32, or else a 0.
#pragma once

#include <executorch/runtime/executor/method.h>

#include <functional>
#include <iostream>
#include <string>

void make_calls(
    std::istream& calls,
    std::ostream& results,
    const std::function<executorch::runtime::Method&(const std::string&)>& find_method);
