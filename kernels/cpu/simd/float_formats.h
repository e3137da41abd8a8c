// The floating-point formats. A format tells the tiles in matmul.h how to read and combine:
//   Weight, narrow     what a packed matrix stores, and how a float becomes it
//   Input, convert     the same for the rows, unless they stay floats
//   kGroup             how many steps of the depth one instruction takes
//   weights, input     loads of kLanes columns, and of one row's group in every lane
//   step               adds their combination to a Sum
#pragma once

#include "cpu/simd/vector.h"

namespace pfnrt::cpu {
namespace {

struct Float32 {
  using Weight = float;
  using Input = float;
  using Sum = Floats;
  static constexpr size_t kGroup = 1;
  static constexpr bool kConvertsRows = false;
  static constexpr bool kScaled = false;

  static Weight narrow(float value) { return value; }
  PFNRT_INLINE static Floats weights(const Weight* from) { return load<Floats>(from); }
  PFNRT_INLINE static Floats input(const Input* from) { return splat(load<float>(from)); }
  PFNRT_INLINE static Sum step(Sum sum, Floats a, Floats w) { return sum + a * w; }
};

struct SquaredDistance : Float32 {
  PFNRT_INLINE static Sum step(Sum sum, Floats a, Floats w) { return sum + (a - w) * (a - w); }
};

struct AbsoluteDistance : Float32 {
  PFNRT_INLINE static Sum step(Sum sum, Floats a, Floats w) { return sum + magnitude(a - w); }
};

PFNRT_INLINE Ints widen(const uint16_t* from) {
#if defined(PFNRT_AVX512)
  return Ints(_mm512_maskz_cvtepu16_epi32(0xffff, load<__m256i>(from)));
#elif defined(PFNRT_AVX2)
  return Ints(_mm256_cvtepu16_epi32(load<__m128i>(from)));
#else
  return __builtin_convertvector(load<Halves>(from), Ints);
#endif
}

struct Float16 : Float32 {
  using Weight = uint16_t;

  // Rounds to nearest, saturates, and flushes what is below the smallest normal (6e-5).
  static Weight narrow(float value) {
    const auto bits = load<uint32_t>(&value);
    const uint32_t size = smaller(bits & 0x7fffffff, 0x477fe000u);
    const uint32_t rounded = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    return Weight((bits >> 16 & 0x8000) | (size < 0x38800000 ? 0 : rounded));
  }

  PFNRT_INLINE static Floats weights(const Weight* from) {
#if defined(PFNRT_AVX512)
    return _mm512_maskz_cvtph_ps(0xffff, load<__m256i>(from));
#elif defined(PFNRT_AVX2)
    return _mm256_cvtph_ps(load<__m128i>(from));
#elif defined(PFNRT_NEON)
    return Floats(vcvt_f32_f16(load<float16x4_t>(from)));
#else
    const Ints bits = widen(from);
    return Floats((bits & 0x7fff) << 13 | (bits & 0x8000) << 16) * 0x1p112f;
#endif
  }
};

struct WidenedBfloat16 : Float32 {
  using Weight = uint16_t;

  static Weight narrow(float value) {
    const auto bits = load<uint32_t>(&value);
    return Weight((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }

  PFNRT_INLINE static Floats weights(const Weight* from) { return Floats(widen(from) << 16); }
};

#if defined(PFNRT_BF16)
struct Bfloat16 : WidenedBfloat16 {
  using Input = uint16_t;
  static constexpr size_t kGroup = 2;
  static constexpr bool kConvertsRows = true;

  static Input convert(float value) { return narrow(value); }
  PFNRT_INLINE static Halves convert_vector(Floats x) {
    return __builtin_convertvector((Bits(x) + 0x7fff + (Bits(x) >> 16 & 1)) >> 16, Halves);
  }
  PFNRT_INLINE static Ints weights(const Weight* from) { return load<Ints>(from); }
  PFNRT_INLINE static Ints input(const Input* from) { return Ints{} + load<int32_t>(from); }
  PFNRT_INLINE static Sum step(Sum sum, Ints a, Ints w) {
    return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(w));
  }
};
#else
using Bfloat16 = WidenedBfloat16;
#endif

}  // namespace
}  // namespace pfnrt::cpu
