// A layer whose inputs are mostly zero, as a sum of the few table rows that count.
#pragma once

#include "cpu/simd/elementary.h"

namespace pfnrt::cpu {
namespace {

// The sums stay in registers while every blend is added. In this form, rounding cannot move a
// blend against the step between its two rows, which a monotone student relies on.
template <size_t N>
PFNRT_INLINE void blend_vectors(const float* table, size_t width, const Blend* blends, size_t count,
                                const float* bias, float* out) {
  Floats sums[N];
  PFNRT_EACH(v, N) sums[v] = load<Floats>(bias + v * kLanes);
  for (size_t i = 0; i < count; ++i) {
    const float* row = table + blends[i].row * width;
    const Floats next = splat(blends[i].next);
    PFNRT_EACH(v, N) {
      const auto lower = load<Floats>(row + v * kLanes);
      sums[v] += lower + next * (load<Floats>(row + width + v * kLanes) - lower);
    }
  }
  PFNRT_EACH(v, N) store(out + v * kLanes, larger(sums[v], Floats{}));
}

void blend_rows(const float* table, size_t width, const Blend* blends, size_t count,
                const float* bias, float* out) {
  size_t i = 0;
  for (; i + 2 * kPanel <= width; i += 2 * kPanel)
    blend_vectors<4>(table + i, width, blends, count, bias + i, out + i);
  if (i < width) blend_vectors<2>(table + i, width, blends, count, bias + i, out + i);
}

void spread_rows(const float* rows, size_t width, const Blend* blends, size_t count, float* table) {
  for (size_t r = 0; r < count; ++r) {
    float* const row = table + blends[r].row * width;
    const Floats next = splat(blends[r].next), own = 1 - next;
    for (size_t i = 0; i < width; i += kLanes) {
      const auto values = load<Floats>(rows + r * width + i);
      store(row + i, load<Floats>(row + i) + own * values);
      store(row + width + i, load<Floats>(row + width + i) + next * values);
    }
  }
}

}  // namespace
}  // namespace pfnrt::cpu
