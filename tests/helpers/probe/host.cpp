// The ledger, for a program that has preloaded the probe and makes its own calls into the runtime.
#include "heap.h"

extern "C" {

// Counts what this thread allocates from now on. Locked pages always count.
void probe_start_counting() { new heap::Scope(heap::Label::Other); }

size_t probe_held_bytes(bool locked_only) {
  size_t held = 0;
  for (const heap::Block& block : heap::live_blocks()) {
    if (!locked_only || block.label == heap::Label::Locked) held += block.size;
  }
  return held;
}

size_t probe_peak_bytes() { return heap::peak_bytes(); }

}  // extern "C"
