// int8, with one scale a row and one a column. See float_formats.h for what a format provides.
// Every variant sums the same integers, whichever instruction does it.
#pragma once

#include "cpu/simd/vector.h"

namespace pfnrt::cpu {
namespace {

PFNRT_INLINE int32_t nearest(float value) {
  const float rounded = value + kRounder;
  return load<int32_t>(&rounded) - load<int32_t>(&kRounder);
}

template <class RowType, size_t kDepthGroup, int32_t kRowOffset = 0>
struct Quantised {
  using Weight = int8_t;
  using Input = RowType;
  using Sum = Ints;
  static constexpr size_t kGroup = kDepthGroup;
  static constexpr bool kConvertsRows = true;
  static constexpr bool kScaled = true;
  static constexpr int32_t kOffset = kRowOffset;  // added to rows where they must be unsigned

  static Weight narrow(float scaled) { return Weight(nearest(scaled)); }
  static Input convert(float scaled) { return Input(nearest(scaled) + kOffset); }
  PFNRT_INLINE static Ints weights(const Weight* from) { return load<Ints>(from); }
  PFNRT_INLINE static Ints input(const Input* from) { return Ints{} + load<int32_t>(from); }
};

#if defined(PFNRT_VNNI)
struct Int8 : Quantised<uint8_t, 4, 128> {
  // The rounded value is in each float's lowest byte.
  PFNRT_INLINE static auto convert_vector(Floats scaled) {
    return _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(scaled + (kRounder + kOffset)));
  }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    return Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(w)));
  }
};
#elif defined(PFNRT_AVX512)
// Pairs of 16-bit products, here and for AVX2: the 8-bit multiply-add would saturate.
struct Int8 : Quantised<int16_t, 2> {
  PFNRT_INLINE static Ints weights(const Weight* from) {
    return Ints(_mm512_cvtepi8_epi16(load<__m256i>(from)));
  }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    return sum + Ints(_mm512_madd_epi16(__m512i(a), __m512i(w)));
  }
};
#elif defined(PFNRT_AVX2)
struct Int8 : Quantised<int16_t, 2> {
  PFNRT_INLINE static Ints weights(const Weight* from) {
    return Ints(_mm256_cvtepi8_epi16(load<__m128i>(from)));
  }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    // The tile needs all 16 registers. Given intrinsics, GCC reorders and spills, at half the
    // speed.
    asm volatile("vpmaddwd %2, %1, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
                 : "+x"(sum)
                 : "x"(a), "x"(w)
                 : "xmm15");
    return sum;
  }
};
#elif defined(PFNRT_DOT)
struct Int8 : Quantised<int8_t, 4> {
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    return Ints(vdotq_s32(int32x4_t(sum), int8x16_t(a), int8x16_t(w)));
  }
};
#else
// Whole numbers held in floats: exact up to a depth of 1,040.
struct Int8 : Quantised<float, 1> {
  using Sum = Floats;
  PFNRT_INLINE static Floats weights(const Weight* from) {
    const auto bytes = Ints{} + load<int32_t>(from);
    return __builtin_convertvector(bytes << Ints{24, 16, 8, 0} >> 24, Floats);
  }
  PFNRT_INLINE static Floats input(const Input* from) { return splat(load<float>(from)); }
  PFNRT_INLINE static Sum step(Sum sum, Floats a, Floats w) { return sum + a * w; }
};
#endif

}  // namespace
}  // namespace pfnrt::cpu
