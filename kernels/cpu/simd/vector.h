// The vector types of the instruction set being built, and elementary functions on them.
#pragma once

#include <cstdint>
#include <cstring>

#include "cpu/target.h"

#if defined(PFNRT_INTRINSICS)  // tests supply an emulation
#include PFNRT_INTRINSICS
#elif defined(PFNRT_AVX512) || defined(PFNRT_AVX2)
#include <immintrin.h>
#elif defined(PFNRT_NEON)
#include <arm_neon.h>
#endif

#define PFNRT_INLINE [[gnu::always_inline]] inline

namespace pfnrt::cpu {
namespace {

#if defined(PFNRT_AVX512)
constexpr size_t kLanes = 16;
#elif defined(PFNRT_AVX2)
constexpr size_t kLanes = 8;
#else
constexpr size_t kLanes = 4;
#endif

// A tile holds kTileRows × 2 accumulators: 24 of 32 registers, or 12 of 16.
#if defined(PFNRT_AVX512) || defined(PFNRT_NEON)
constexpr size_t kTileRows = 12;
#else
constexpr size_t kTileRows = 6;
#endif
constexpr size_t kPanel = 2 * kLanes;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
using Bytes = int8_t __attribute__((vector_size(kLanes)));

template <class T>
PFNRT_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
PFNRT_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
PFNRT_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
PFNRT_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

PFNRT_INLINE Floats splat(float value) { return value - Floats{}; }

PFNRT_INLINE Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

// Combines the lanes in log2(kLanes) steps.
template <size_t kSpan = kLanes / 2, class Combine>
PFNRT_INLINE float fold(Floats x, Combine combine) {
  if constexpr (kSpan == 0) {
    return x[0];
  } else {
    Floats partner;
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) partner[lane] = x[lane ^ kSpan];
    return fold<kSpan / 2>(combine(x, partner), combine);
  }
}

PFNRT_INLINE float sum_of(Floats x) {
  return fold(x, [](Floats a, Floats b) { return a + b; });
}

PFNRT_INLINE float largest_of(Floats x) {
  return fold(x, [](Floats a, Floats b) { return larger(a, b); });
}

// Adding 1.5 · 2²³ leaves the nearest integer in a float's low bits.
constexpr float kRounder = 12582912.0f;
constexpr float kLog2e = 1.44269504f;

// 2^x for x <= 0, with a relative error of 2e-7. It stops at 2^-80, well clear of slow denormals.
PFNRT_INLINE Floats exp2(Floats x) {
  x = larger(x, splat(-80));
  const Floats rounded = x + kRounder;
  const Floats f = x - (rounded - kRounder);
  Floats p = f * 0.00132764872f + 0.00967554668f;
  p = p * f + 0.0555071328f;
  p = p * f + 0.240221196f;
  p = p * f + 0.693146967f;
  p = p * f + 1.0f;
  return Floats(Ints(p) + ((Ints(rounded) - Ints(splat(kRounder))) * (1 << 23)));
}

// x·Φ(x) = max(x, 0) - |x|·Φ(-|x|). A minimax fit of log2 Φ(-|x|) is within 2e-7 of erf's result.
PFNRT_INLINE Floats gelu(Floats x) {
  const Floats a = smaller(magnitude(x), splat(6));
  Floats p = a * 2.76639819e-05f - 0.000720493879f;
  p = p * a + 0.00791633321f;
  p = p * a - 0.0531510913f;
  p = p * a - 0.458969843f;
  p = p * a - 1.1511367f;
  p = p * a - 0.999999351f;
  return larger(x, Floats{}) - a * exp2(p);
}

}  // namespace
}  // namespace pfnrt::cpu
