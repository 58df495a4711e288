// Shows XNNPACK the CPU of one of our targets in place of this one, by editing what the cpuinfo library has found.
// It only takes features away, so every kernel that XNNPACK then picks does run here. Linking this in is enough.
// PROBE_CORE names the core that XNNPACK is to recognise. With "host", nothing is edited.
#include <cpuinfo.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#include "heap.h"

namespace {

using Features = decltype(cpuinfo_isa);

// Whether to leave AVX-512 or SME2 showing. The libraries ask for the CPU before main has its arguments.
bool is_newest_target() { return getenv("PROBE_NEWEST_TARGET"); }

#if CPUINFO_ARCH_X86_64
// A cache's size decides how many rows a dynamic layer quantizes at once.
uint32_t l2_bytes() { return is_newest_target() ? 1024 << 10 : 512 << 10; }

void hide_newer_features(Features& has) {
  has.avx512fp16 = has.avx512bf16 = has.amx_int8 = has.avxvnni = has.avx_vnni_int8 = false;
  // XNNPACK asks for avx512f beside each other AVX-512 flag.
  has.avx512f &= is_newest_target();
}
#else
// The Arm targets assume the worst, which is that the size is unknown.
uint32_t l2_bytes() { return 0; }

void hide_newer_features(Features& has) {
  if (!is_newest_target()) has.sme = has.sme2 = false;
}
#endif

// The wheel has no cpuinfo.h, so the layout comes from torch's, and must be that of the wheel's library.
Features& found_features() {
  void* address = dlsym(RTLD_NEXT, "cpuinfo_isa");
  Dl_info library;
  ElfW(Sym)* symbol = nullptr;
  dladdr1(address, &library, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT);
  if (!symbol || symbol->st_size != sizeof(Features)) {
    fputs("ExecuTorch's cpuinfo library does not match torch's cpuinfo.h\n", stderr);
    _Exit(1);
  }
  return *static_cast<Features*>(address);
}

// Cores that XNNPACK knows by name get kernels with other tiles, so the targets have no name.
cpuinfo_uarch core_named(const std::string& name) {
  const std::map<std::string, cpuinfo_uarch> cores = {
      {"", cpuinfo_uarch_unknown},
      {"zen", cpuinfo_uarch_zen},
      {"cortex-a53", cpuinfo_uarch_cortex_a53},
      {"cortex-a55", cpuinfo_uarch_cortex_a55},
      {"cortex-a73", cpuinfo_uarch_cortex_a73},
      {"cortex-a76", cpuinfo_uarch_cortex_a76},
      {"cortex-a710", cpuinfo_uarch_cortex_a710},
      {"cortex-x3", cpuinfo_uarch_cortex_x3},
      {"cortex-x4", cpuinfo_uarch_cortex_x4},
  };
  return cores.at(name);
}

bool initialize_as_target() {
  heap::Scope scope(heap::Label::Ignored);
  if (!reinterpret_cast<bool (*)()>(dlsym(RTLD_NEXT, "cpuinfo_initialize"))()) return false;
  std::string core = getenv("PROBE_CORE") ? getenv("PROBE_CORE") : "";
  if (core == "host") return true;
  hide_newer_features(found_features());
  for (uint32_t i = 0; i < cpuinfo_get_uarchs_count(); i++) {
    const_cast<cpuinfo_uarch_info*>(cpuinfo_get_uarch(i))->uarch = core_named(core);
  }
  static cpuinfo_cache l2 = {.size = l2_bytes(), .line_size = 64};
  const_cast<cpuinfo_processor*>(cpuinfo_get_processor(0))->cache.l2 = &l2;
  return true;
}

}  // namespace

extern "C" bool cpuinfo_initialize() {
  static bool initialized = initialize_as_target();
  return initialized;
}
