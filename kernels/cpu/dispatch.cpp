#include "cpu/dispatch.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#if defined(PFNRT_WITH_AMX)
#include <sys/syscall.h>
#include <unistd.h>
#endif
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace pfnrt::cpu {

extern const Target baseline, avx2, avx_vnni, avx512, avx512_vnni, avx512_bf16, amx, neon, neon_dot;

namespace {

#if defined(__x86_64__)
// Not __builtin_cpu_supports, whose library clang does not link on Windows.
struct Leaf {
  explicit Leaf(unsigned leaf, unsigned part = 0) { __get_cpuid_count(leaf, part, &a, &b, &c, &d); }
  unsigned a = 0, b = 0, c = 0, d = 0;
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Which registers the operating system keeps when it switches threads.
unsigned saved_registers() {
  if (!has_all(Leaf(1).c, bit_OSXSAVE)) return 0;
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

// From the narrowest up.
std::vector<const Target*> x86_targets() {
  constexpr unsigned kAvxRegisters = 0x06;
  const Leaf extended(7);
  if (!has_all(saved_registers(), kAvxRegisters) || !has_all(Leaf(1).c, bit_FMA | bit_F16C) ||
      !has_all(extended.b, bit_AVX2))
    return {};
  std::vector targets{&avx2};
#if defined(PFNRT_WITH_AVX512)
  constexpr unsigned kAvx512Registers = 0xe6, kAvxVnni = 1 << 4, kBfloat16 = 1 << 5;
  if (has_all(Leaf(7, 1).a, kAvxVnni)) targets.push_back(&avx_vnni);
  if (!has_all(saved_registers(), kAvx512Registers) ||
      !has_all(extended.b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    return targets;
  targets.push_back(&avx512);
  if (!has_all(extended.c, bit_AVX512VNNI)) return targets;
  targets.push_back(&avx512_vnni);
  if (!has_all(Leaf(7, 1).a, kBfloat16)) return targets;
  targets.push_back(&avx512_bf16);
#if defined(PFNRT_WITH_AMX)
  constexpr unsigned kTileRegisters = 3 << 17, kAmxFormats = 1 << 22 | 1 << 24 | 1 << 25;
  if (has_all(saved_registers(), kTileRegisters) && has_all(extended.d, kAmxFormats))
    targets.push_back(&amx);
#endif
#endif
  return targets;
}
#endif

std::vector<const Target*> detect() {
  std::vector<const Target*> targets;
#if defined(__x86_64__)
  targets = x86_targets();
  std::ranges::reverse(targets);
#elif defined(__aarch64__)
#if defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) targets.push_back(&neon_dot);
#elif defined(__ARM_FEATURE_DOTPROD)
  targets.push_back(&neon_dot);
#endif
  targets.push_back(&neon);
#endif
  targets.push_back(&baseline);
  return targets;
}

}  // namespace

#if defined(PFNRT_WITH_AMX)
// Not at start-up: the permission makes the process's signal frames larger.
bool may_use_amx() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool granted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return granted;
}
#endif

const std::vector<const Target*>& runnable_targets() {
  static const std::vector<const Target*> targets = detect();
  return targets;
}

const Target& select_target() {
  const char* variable = std::getenv("PFNRT_ISA");
  const std::string wanted = variable ? variable : "";
  std::string names;
  for (const Target* target : runnable_targets()) {
    if (wanted.empty() || wanted == target->name) return *target;
    names += (names.empty() ? "" : ", ") + std::string(target->name);
  }
  throw std::invalid_argument("PFNRT_ISA is '" + wanted + "', but this CPU runs only: " + names);
}

}  // namespace pfnrt::cpu
