// Replaces glibc's malloc and its relatives, for the libraries too, with ones that keep the ledger.
#include "heap.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);
}

namespace heap {
namespace {

struct Entry {
  Block block;
  size_t serial;
};

thread_local Label plain_label = Label::Ignored;
thread_local Label aligned_label = Label::Ignored;
// The ledger allocates too, and must not record that.
thread_local bool in_ledger = false;

std::mutex mutex;
// Never destroyed, because libraries free memory after main returns.
std::map<const void*, Entry>* entries = nullptr;
size_t live = 0, peak = 0, next_serial = 0;

struct LedgerAccess {
  std::lock_guard<std::mutex> lock{mutex};
  LedgerAccess() {
    in_ledger = true;
    if (!entries) entries = new std::map<const void*, Entry>;
  }
  ~LedgerAccess() { in_ledger = false; }
};

void* remember(void* address, size_t size, Label label) {
  if (!address || in_ledger || label == Label::Ignored) return address;
  LedgerAccess access;
  (*entries)[address] = {{address, size, label}, next_serial++};
  live += size;
  peak = std::max(peak, live);
  return address;
}

void forget(void* address) {
  if (!address || in_ledger) return;
  LedgerAccess access;
  auto found = entries->find(address);
  if (found == entries->end()) return;
  live -= found->second.block.size;
  entries->erase(found);
}

}  // namespace

Scope::Scope(Label plain, Label aligned) : outer_plain_(plain_label), outer_aligned_(aligned_label) {
  plain_label = plain;
  aligned_label = aligned;
}

Scope::~Scope() {
  plain_label = outer_plain_;
  aligned_label = outer_aligned_;
}

std::vector<Block> live_blocks() {
  LedgerAccess access;
  std::map<size_t, Block> by_age;
  for (const auto& [address, entry] : *entries) by_age[entry.serial] = entry.block;
  std::vector<Block> blocks;
  for (const auto& [serial, block] : by_age) blocks.push_back(block);
  return blocks;
}

size_t peak_bytes() { return peak; }

void relabel(const void* address, Label label) {
  LedgerAccess access;
  auto after = entries->upper_bound(address);
  if (after != entries->begin()) std::prev(after)->second.block.label = label;
}

}  // namespace heap

extern "C" {

void* malloc(size_t size) { return heap::remember(__libc_malloc(size), size, heap::plain_label); }

void* calloc(size_t count, size_t size) {
  return heap::remember(__libc_calloc(count, size), count * size, heap::plain_label);
}

void* realloc(void* address, size_t size) {
  heap::forget(address);
  return heap::remember(__libc_realloc(address, size), size, heap::plain_label);
}

void* memalign(size_t alignment, size_t size) {
  return heap::remember(__libc_memalign(alignment, size), size, heap::aligned_label);
}

void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void** address, size_t alignment, size_t size) {
  *address = memalign(alignment, size);
  return *address ? 0 : ENOMEM;
}

void free(void* address) {
  heap::forget(address);
  __libc_free(address);
}

// Locked pages take RAM as the heap does, so they are in the ledger and in its peak.
int mlock(const void* address, size_t size) {
  size_t page = getpagesize();
  int failed = syscall(SYS_mlock, address, size);
  if (!failed) heap::remember(const_cast<void*>(address), (size + page - 1) / page * page, heap::Label::Locked);
  return failed;
}

int munmap(void* address, size_t size) {
  heap::forget(address);
  return syscall(SYS_munmap, address, size);
}

}  // extern "C"
