// Measures a real Module, with its own allocators and arenas: all that it holds, and the most at any moment.
//
//   [loader=file|mmap|mlock] [shared_arenas=0] [packed_file=PATH] [load_first=1]
//
// Each pte= gets a Module of its own.
// With load_first=0, each method runs before the next one loads, as when an app only calls `execute`.
#pragma once

#include "caller.h"

int measure_module(Arguments& arguments);
