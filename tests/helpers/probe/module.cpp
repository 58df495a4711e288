#include "module.h"

#include <executorch/extension/module/module.h>

#include <fstream>

using executorch::extension::Module;

namespace {

Module::LoadMode load_mode(const std::string& loader) {
  if (loader == "mlock") return Module::LoadMode::MmapUseMlock;
  return loader == "mmap" ? Module::LoadMode::Mmap : Module::LoadMode::File;
}

// As the kernel counts them.
size_t locked_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  size_t kibibytes = 0;
  while (status >> word && word != "VmLck:") continue;
  status >> kibibytes;
  return kibibytes << 10;
}

void load_program(Module& module, const std::string& packed_file) {
  BackendOptions<1> options;
  LoadBackendOptionsMap by_backend;
  options.set_option("packed_cache_path", packed_file.c_str());
  by_backend.set_options("XnnpackBackend", options.view());
  check(counted([&] { return packed_file.empty() ? module.load() : module.load(by_backend); }), "load the program");
}

std::vector<std::string> method_names(Module& module, Arguments& arguments) {
  std::vector<std::string> names = arguments.all("method");
  if (!names.empty()) return names;
  const Program& program = *module.program();
  for (size_t i = 0; i < program.num_methods(); i++) names.push_back(program.get_method_name(i).get());
  return names;
}

void run(Module& module, const std::string& name) {
  Method* method = take(counted([&] { return module.method(name); }), "load a method");
  bind_zeros(*method);
  check(counted([&] { return method->execute(); }), "run a method");
}

}  // namespace

int measure_module(Arguments& arguments) {
  std::vector<std::string> data_paths = arguments.all("ptd");
  Module::LoadMode mode = load_mode(arguments.one("loader"));
  bool shares_arenas = arguments.one("shared_arenas") == "1";
  std::vector<std::pair<Module*, std::string>> methods;
  for (const std::string& path : arguments.all("pte")) {
    Module* module = counted([&] { return new Module(path, data_paths, mode, nullptr, nullptr, nullptr, shares_arenas); });
    load_program(*module, arguments.one("packed_file"));
    for (const std::string& name : method_names(*module, arguments)) methods.emplace_back(module, name);
  }
  if (arguments.one("load_first", "1") == "1") {
    for (auto& each : methods) check(counted([&] { return each.first->load_method(each.second); }), "load a method");
  }
  // In a second run, what a kernel borrows comes on top of all that the first has left.
  for (int pass = 0; pass < 2; pass++) {
    for (auto& [module, name] : methods) run(*module, name);
  }

  size_t held = 0;
  for (const heap::Block& block : heap::live_blocks()) held += block.size;
  std::ofstream(arguments.one("out")) << "{\"held_bytes\": " << held << ", \"peak_bytes\": " << heap::peak_bytes()
                                      << ", \"locked_bytes\": " << locked_bytes() << "}\n";
  return 0;
}
