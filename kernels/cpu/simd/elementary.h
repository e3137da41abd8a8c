// exp, log and GELU on vectors.
#pragma once

#include "cpu/simd/vector.h"

namespace pfnrt::cpu {
namespace {

// The functions below are long chains of dependent operations. They take N vectors through each
// step together, because a CPU does not look far enough ahead to overlap whole chains.
#define PFNRT_EACH(i, count) _Pragma("GCC unroll 8") for (size_t i = 0; i < count; ++i)

// The coefficients go from the highest power down.
template <size_t N, size_t kTerms>
PFNRT_INLINE void polynomial(const float (&coefficients)[kTerms], const Floats (&x)[N],
                             Floats (&result)[N]) {
  PFNRT_EACH(v, N) result[v] = splat(coefficients[0]);
  PFNRT_EACH(term, kTerms - 1)
  PFNRT_EACH(v, N) result[v] = result[v] * x[v] + coefficients[term + 1];
}

// 2^x for x <= 0, with a relative error of 2e-7. It stops at 2^-80, well clear of slow denormals.
template <size_t N>
PFNRT_INLINE void exp2(Floats (&x)[N]) {
  constexpr float kFit[] = {0.00132764872f, 0.00967554668f, 0.0555071328f,
                            0.240221196f,   0.693146967f,   1};
  Floats rounded[N], fractions[N];
  PFNRT_EACH(v, N) x[v] = larger(x[v], splat(-80));
  PFNRT_EACH(v, N) rounded[v] = x[v] + kRounder;
  PFNRT_EACH(v, N) fractions[v] = x[v] - (rounded[v] - kRounder);
  polynomial(kFit, fractions, x);
  PFNRT_EACH(v, N) x[v] = Floats(Bits(x[v]) + (Bits(rounded[v]) << 23));
}

// Of x = m · 2^e > 0, with m near 1: log m is 2 · atanh((m - 1) / (m + 1)), by its series.
PFNRT_INLINE Floats logarithm(Floats x) {
  constexpr float kSeries[] = {2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f, 2};
  const Ints exponent = (Ints(x) - Ints(splat(0.70710678f))) >> 23;
  const auto near_one = Floats(Bits(x) - (Bits(exponent) << 23));
  const Floats ratio = (near_one - 1) / (near_one + 1), squares[] = {ratio * ratio};
  Floats series[1];
  polynomial(kSeries, squares, series);
  return __builtin_convertvector(exponent, Floats) * (1 / kLog2e) + series[0] * ratio;
}

// x·Φ(x) = max(x, 0) - |x|·Φ(-|x|). A minimax fit of log2 Φ(-|x|) is within 2e-7 of erf's result.
template <size_t N>
PFNRT_INLINE void gelu(Floats (&x)[N]) {
  constexpr float kFit[] = {2.76639819e-05f, -0.000720493879f, 0.00791633321f, -0.0531510913f,
                            -0.458969843f,   -1.1511367f,      -0.999999351f};
  Floats sizes[N], tails[N];
  PFNRT_EACH(v, N) sizes[v] = smaller(magnitude(x[v]), splat(6));
  polynomial(kFit, sizes, tails);
  exp2(tails);
  PFNRT_EACH(v, N) x[v] = larger(x[v], Floats{}) - sizes[v] * tails[v];
}

template <size_t N, class Function>
PFNRT_INLINE void map_vectors(float* at, Function& function) {
  Floats x[N];
  PFNRT_EACH(v, N) x[v] = load<Floats>(at + v * kLanes);
  function(x);
  PFNRT_EACH(v, N) store(at + v * kLanes, x[v]);
}

// `function` changes an array of vectors in place. `columns` is a multiple of kPanel.
template <class Function>
PFNRT_INLINE void map_row(float* row, size_t columns, Function function) {
  size_t i = 0;
  for (; i + 2 * kPanel <= columns; i += 2 * kPanel) map_vectors<4>(row + i, function);
  if (i < columns) map_vectors<2>(row + i, function);
}

}  // namespace
}  // namespace pfnrt::cpu
