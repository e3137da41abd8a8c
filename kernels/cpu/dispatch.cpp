#include "cpu/dispatch.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace pfnrt::cpu {

extern const Target baseline, avx2, avx512, avx512_vnni, avx512_bf16, neon, neon_dot;

namespace {

std::vector<const Target*> detect() {
  std::vector<const Target*> targets;
#if defined(PFNRT_WITH_AVX512)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    if (__builtin_cpu_supports("avx512vnni")) {
      if (__builtin_cpu_supports("avx512bf16")) targets.push_back(&avx512_bf16);
      targets.push_back(&avx512_vnni);
    }
    targets.push_back(&avx512);
  }
#endif
#if defined(__x86_64__)
  // Every CPU with these two also has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) targets.push_back(&avx2);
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
