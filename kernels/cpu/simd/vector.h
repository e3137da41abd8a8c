// The vector types of the instruction set being built, and their basic operations.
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
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));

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

#if defined(PFNRT_AVX2)  // against a constant, GCC would compare and blend
PFNRT_INLINE Floats smaller(Floats a, Floats b) { return _mm256_min_ps(a, b); }
PFNRT_INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#endif

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

PFNRT_INLINE Floats splat(float value) { return value - Floats{}; }

PFNRT_INLINE Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

// Each lane changes places with the one kDistance away.
template <size_t kDistance>
PFNRT_INLINE Floats exchanged(Floats x) {
  Floats partner = {};
#pragma GCC unroll 16
  for (size_t lane = 0; lane < kLanes; ++lane) partner[lane] = x[lane ^ kDistance];
  return partner;
}

// Combines the lanes in log2(kLanes) steps.
template <size_t kSpan = kLanes / 2, class Combine>
PFNRT_INLINE float fold(Floats x, Combine combine) {
  if constexpr (kSpan == 0) {
    return x[0];
  } else {
    return fold<kSpan / 2>(combine(x, exchanged<kSpan>(x)), combine);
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

}  // namespace
}  // namespace pfnrt::cpu
