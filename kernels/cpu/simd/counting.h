// A cumulative histogram, with a lane for each cut, so that no value needs a search or a store.
#pragma once

#include "cpu/simd/vector.h"

namespace pfnrt::cpu {
namespace {

void count_up_to(const double* values, size_t count, size_t stride, const double* cuts,
                 size_t* totals) {
  using Cuts = double __attribute__((vector_size(4 * kLanes)));
  using Totals = int64_t __attribute__((vector_size(4 * kLanes)));
  constexpr size_t kCutLanes = kLanes / 2, kVectors = kCountedCuts / kCutLanes;
  Totals found[kVectors] = {};
  for (size_t i = 0; i < count; ++i) {
    const double value = values[i * stride];
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v)  // a comparison that holds is -1
      found[v] -= Totals(value <= load<Cuts>(cuts + v * kCutLanes));
  }
  for (size_t k = 0; k < kCountedCuts; ++k) totals[k] = size_t(found[k / kCutLanes][k % kCutLanes]);
}

}  // namespace
}  // namespace pfnrt::cpu
