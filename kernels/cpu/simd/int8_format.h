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

#if defined(PFNRT_VNNI) && defined(PFNRT_AVX2)
struct Int8 : Quantised<uint8_t, 4, 128> {
  PFNRT_INLINE static int64_t convert_vector(Floats scaled) {
    const __m256i whole = _mm256_cvtps_epi32(scaled);
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    return _mm_cvtsi128_si64(_mm_packs_epi16(words, words) ^ _mm_set1_epi8(-kOffset));
  }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    return Ints(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(a), __m256i(w)));
  }
};
#elif defined(PFNRT_VNNI)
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

#if defined(PFNRT_AVX2) && !defined(PFNRT_VNNI)
// AVX2's 8-bit multiply-add is twice as wide, but its sums have 16 bits. A run is 16 steps of the
// depth, of which each of two sums takes 8. A row is scaled so that the sizes of two neighbours add
// up to 128 at most, and those of a sum's 8 to 258: so nothing saturates, and no run overflows.
// Weights have 128 added. A group's 4 bytes are followed by the start of its sums, which undoes
// that.
struct ShortInt8 : Quantised<int16_t, 4> {
  static Weight narrow(float scaled) { return Weight(nearest(scaled) + 128); }

  PFNRT_INLINE static Floats run_sizes(const float* run) {
    Floats low = magnitude(load<Floats>(run)), high = magnitude(load<Floats>(run + kLanes));
    low += exchanged<1>(low);
    high += exchanged<1>(high);
    return larger(larger(low, high), (low + high + exchanged<4>(low + high)) / 2);
  }
  PFNRT_INLINE static __m256i convert_run(const float* run, float factor) {
    const __m256i words =
        _mm256_packs_epi32(_mm256_cvtps_epi32(load<Floats>(run) * factor),
                           _mm256_cvtps_epi32(load<Floats>(run + kLanes) * factor));
    const __m256i groups = _mm256_shuffle_epi32(_mm256_packs_epi16(words, words), 0x50);
    __m256i start =
        _mm256_maddubs_epi16(_mm256_set1_epi8(-128), _mm256_sign_epi8(groups, __m256i(Ints{} - 1)));
    start = _mm256_add_epi16(start, _mm256_shuffle_epi32(start, 0x4e));
    start = _mm256_add_epi16(start, _mm256_permute4x64_epi64(start, 0x4e));
    return _mm256_permute4x64_epi64(_mm256_blend_epi32(groups, start, 0xaa), 0xd8);
  }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    asm volatile("vpmaddubsw %1, %2, %%ymm15\n\tvpaddw %%ymm15, %0, %0"
                 : "+x"(sum)
                 : "x"(a), "x"(w)
                 : "xmm15");
    return sum;
  }
  PFNRT_INLINE static void end_run(Sum sum, Ints& total) {
    total += Ints(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1)));
    asm volatile("" : "+m"(total));  // the registers are for the runs' sums
  }
};
#else
using ShortInt8 = Int8;
#endif

template <class F>
concept SumsInRuns = requires { F::end_run; };

}  // namespace
}  // namespace pfnrt::cpu
