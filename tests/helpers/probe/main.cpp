// Loads a program's methods together, runs each once on zeros at its largest shapes, and writes its memory as JSON.
//
//   probe pte=model.pte out=ram.json [ptd=weights.ptd]... [method=forward]... [loader=file|mmap|buffer]
//         [temp=pool|malloc|none] [threads=1] [shared_workspace=1] [weight_cache=0] [run=1]
//
// With module=1 it does so through a Module: see module.h. With calls=FILE it makes those calls, and writes
// their results in place of the JSON: see calls.h.
#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/named_data_map/merged_data_map.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/executor/program.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "caller.h"
#include "calls.h"
#include "heap.h"
#include "module.h"
#include "xnnpack_hooks.h"

// The wheel has the thread pool's library but not its header.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace executorch::extension;
using namespace executorch::runtime;
using heap::Label;
using heap::Scope;

namespace {

// Address space only: pages that are never touched cost nothing.
constexpr uint32_t kPoolBytes = 256 << 20;

// One of the runtime's loaders, with what it copies labelled.
class LabelledLoader : public DataLoader {
 public:
  LabelledLoader(const std::string& path, const std::string& kind) {
    if (kind == "file") {
      auto opened = counted([&] { return FileDataLoader::from(path.c_str()); });
      loader_ = std::make_unique<FileDataLoader>(take(std::move(opened), "open a file"));
    } else if (kind == "mmap") {
      auto opened = counted([&] { return MmapDataLoader::from(path.c_str(), MmapDataLoader::MlockConfig::NoMlock); });
      loader_ = std::make_unique<MmapDataLoader>(take(std::move(opened), "map a file"));
    } else {
      std::ifstream file(path, std::ios::binary | std::ios::ate);
      check(file ? Error::Ok : Error::AccessFailed, "read a file");
      size_t size = file.tellg();
      uint8_t* bytes = caller_bytes(size);
      file.seekg(0).read(reinterpret_cast<char*>(bytes), size);
      loader_ = std::make_unique<BufferDataLoader>(bytes, size);
    }
  }
  Result<FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo& segment) const override {
    Scope scope(Label::FileCopy);
    return loader_->load(offset, size, segment);
  }
  Error load_into(size_t offset, size_t size, const SegmentInfo& segment, void* buffer) const override {
    return loader_->load_into(offset, size, segment, buffer);
  }
  Result<size_t> size() const override { return loader_->size(); }

 private:
  std::unique_ptr<DataLoader> loader_;
};

// A temp allocator that raises `peak` to the most that it has held.
template <typename Base>
class Watched : public Base {
 public:
  template <typename... Rest>
  explicit Watched(size_t& peak, Rest... rest) : Base(rest...), peak_(peak) {}
  void* allocate(size_t size, size_t alignment) override {
    Scope scope(Label::Ignored);
    void* address = Base::allocate(size, alignment);
    requested_ += size;
    // Only a pool has a used size, which includes its padding.
    peak_ = std::max({peak_, requested_, Base::used_size()});
    return address;
  }
  void reset() override {
    requested_ = 0;
    Base::reset();
  }

 private:
  size_t& peak_;
  size_t requested_ = 0;
};

// A method with the memory that its caller provides.
class LoadedMethod {
 public:
  LoadedMethod(const Program& program, const std::string& name, const NamedDataMap* data, const std::string& temp)
      : name_(name) {
    MethodMeta meta = take(program.method_meta(name.c_str()), "find a method");
    for (size_t i = 0; i < meta.num_memory_planned_buffers(); i++) {
      size_t size = meta.memory_planned_buffer_size(i).get();
      arenas_.emplace_back(caller_bytes(size), size);
      planned_bytes_ += size;
    }
    if (temp == "pool") {
      temp_ = std::make_unique<Watched<MemoryAllocator>>(temp_peak_, kPoolBytes, caller_bytes(kPoolBytes));
    } else if (temp == "malloc") {
      temp_ = std::make_unique<Watched<MallocMemoryAllocator>>(temp_peak_);
    }
    planned_.emplace(Span<Span<uint8_t>>(arenas_.data(), arenas_.size()));
    manager_.emplace(&allocator_, &*planned_, temp_.get());
    auto loaded = counted([&] { return program.load_method(name_.c_str(), &*manager_, nullptr, data); });
    method_.emplace(take(std::move(loaded), "load a method"));
    temp_load_bytes_ = std::exchange(temp_peak_, 0);
  }

  Method& method() { return *method_; }

  void run() {
    bind_zeros(*method_);
    check(counted([&] { return method_->execute(); }), "run a method");
  }

  void write(std::ostream& out) const {
    out << '"' << name_ << "\": {\"method_allocator_bytes\": " << allocator_.used_size()
        << ", \"temp_load_bytes\": " << temp_load_bytes_ << ", \"temp_run_bytes\": " << temp_peak_
        << ", \"planned_bytes\": " << planned_bytes_ << "}";
  }

 private:
  std::string name_;
  size_t planned_bytes_ = 0, temp_load_bytes_ = 0, temp_peak_ = 0;
  std::vector<Span<uint8_t>> arenas_;
  MemoryAllocator allocator_{kPoolBytes, caller_bytes(kPoolBytes)};
  std::unique_ptr<MemoryAllocator> temp_;
  std::optional<HierarchicalAllocator> planned_;
  std::optional<MemoryManager> manager_;
  std::optional<Method> method_;
};

// The .ptd files as one map, which is null if there are none. It lasts as long as the process.
const NamedDataMap* load_external_data(const std::vector<std::string>& paths, const std::string& loader_kind) {
  std::vector<const NamedDataMap*> maps;
  for (const std::string& path : paths) {
    auto* loader = new LabelledLoader(path, loader_kind);
    maps.push_back(new auto(take(counted([&] { return FlatTensorDataMap::load(loader); }), "load a .ptd")));
  }
  if (maps.size() < 2) return maps.empty() ? nullptr : maps[0];
  auto merged = counted([&] { return merged_data_map::MergedDataMap::load({maps.data(), maps.size()}); });
  return new auto(take(std::move(merged), "merge the .ptd files"));
}

void configure_xnnpack(Arguments& arguments) {
  constexpr int kSeparateWorkspaces = 0, kGlobalWorkspace = 2;
  bool shared = arguments.one("shared_workspace", "1") == "1";
  BackendOptions<2> options;
  options.set_option("workspace_sharing_mode", shared ? kGlobalWorkspace : kSeparateWorkspaces);
  options.set_option("weight_cache_enabled", arguments.one("weight_cache", "0") == "1");
  check(set_option("XnnpackBackend", options.view()), "set XNNPACK's options");
  threadpool::get_threadpool()->_unsafe_reset_threadpool(std::stoi(arguments.one("threads", "1")));
}

const char* name_of(const heap::Block& block) {
  switch (block.label) {
    case Label::FileCopy: return "file_copy";
    case Label::Descriptor: return held_packed_weights(block.address) ? "packed" : "descriptor";
    case Label::CachedPacked: return "cached_packed";
    case Label::Indirection: return "indirection";
    case Label::Workspace: return "workspace";
    default: return "other";
  }
}

}  // namespace

int main(int count, char** words) {
  Arguments arguments(count, words);
  runtime_init();
  configure_xnnpack(arguments);
  if (arguments.one("module") == "1") return measure_module(arguments);

  LabelledLoader loader(arguments.one("pte"), arguments.one("loader", "file"));
  Program program = take(counted([&] { return Program::load(&loader); }), "load the program");
  const NamedDataMap* data = load_external_data(arguments.all("ptd"), arguments.one("loader", "file"));
  std::vector<std::string> names = arguments.all("method");
  if (names.empty()) {
    for (size_t i = 0; i < program.num_methods(); i++) names.push_back(program.get_method_name(i).get());
  }
  std::deque<LoadedMethod> methods;
  for (const std::string& name : names) methods.emplace_back(program, name, data, arguments.one("temp", "pool"));
  if (std::string path = arguments.one("calls"); !path.empty()) {
    std::ifstream calls(path, std::ios::binary);
    std::ofstream results(arguments.one("out"), std::ios::binary);
    make_calls(calls, results, [&](const std::string& name) -> Method& {
      return methods.at(std::find(names.begin(), names.end(), name) - names.begin()).method();
    });
    return 0;
  }
  size_t load_peak = heap::peak_bytes();
  if (arguments.one("run", "1") == "1") {
    for (LoadedMethod& method : methods) method.run();
  }

  std::ofstream out(arguments.one("out"));
  out << "{\"load_peak\": " << load_peak << ", \"peak\": " << heap::peak_bytes() << ", \"methods\": {";
  const char* separator = "";
  for (const LoadedMethod& method : methods) method.write(out << std::exchange(separator, ", "));

  std::vector<heap::Block> blocks = heap::live_blocks();
  // Unloading shows which of the blocks are packed weights.
  forget_deleted_operators();
  methods.clear();
  out << "}, \"blocks\": [";
  separator = "";
  for (const heap::Block& block : blocks) {
    out << std::exchange(separator, ", ") << "[\"" << name_of(block) << "\", " << block.size << "]";
  }
  out << "]}\n";
}
