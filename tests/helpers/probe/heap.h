// A ledger of the process's heap. Each block is labelled by the call that was in progress when it was allocated.
#pragma once

#include <cstddef>
#include <vector>

namespace heap {

enum class Label { Ignored, Other, FileCopy, Descriptor, CachedPacked, Indirection, Workspace, Locked };

struct Block {
  const void* address;
  size_t size;
  Label label;
};

// Labels what this thread allocates until the end of the scope. `aligned` is for posix_memalign.
class Scope {
 public:
  explicit Scope(Label label) : Scope(label, label) {}
  Scope(Label plain, Label aligned);
  ~Scope();

 private:
  Label outer_plain_, outer_aligned_;
};

// The blocks that are live and not ignored, oldest first.
std::vector<Block> live_blocks();

// The most bytes that have been live at once.
size_t peak_bytes();

// Changes the label of the live block that holds `address`.
void relabel(const void* address, Label label);

}  // namespace heap
