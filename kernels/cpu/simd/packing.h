// A packed matrix is a run of panels, each kPanel columns wide and zero-padded:
//   [kPanel scales][kPanel offsets]      for int8 only
//   [depth / kGroup][kPanel][kGroup]     weights
// so a product reads it once, front to back.
#pragma once

#include "cpu/simd/vector.h"

namespace pfnrt::cpu {
namespace {

template <class F>
constexpr size_t kPanelHeader = F::kScaled ? 2 * kPanel * sizeof(float) : 0;

template <class F>
size_t panel_bytes(size_t depth) {
  const size_t weights = round_up(depth, F::kGroup) * kPanel * sizeof(typename F::Weight);
  return round_up(kPanelHeader<F> + weights, 64);
}

template <class F>
size_t packed_bytes(size_t depth, size_t columns) {
  return round_up(columns, kPanel) / kPanel * panel_bytes<F>(depth);
}

// The step that maps a largest magnitude to 127.
float step_for(float largest) { return larger(largest, 1e-30f) / 127; }

template <class F>
void pack_panel(const Source& source, size_t first, std::byte* panel) {
  const size_t columns = smaller(kPanel, source.columns - first);
  const float* data = source.data + first * source.column_stride;
  const auto at = [&](size_t k, size_t column) {
    return data[k * source.depth_stride + column * source.column_stride];
  };
  float steps[kPanel] = {}, factors[kPanel];
  int32_t offsets[kPanel] = {};
  if constexpr (F::kScaled) {
    for (size_t k = 0; k < source.depth; ++k)
      for (size_t c = 0; c < columns; ++c) steps[c] = larger(steps[c], __builtin_fabsf(at(k, c)));
    for (size_t c = 0; c < kPanel; ++c) factors[c] = 1 / (steps[c] = step_for(steps[c]));
  }

  std::memset(panel, 0, panel_bytes<F>(source.depth));
  auto* weights = reinterpret_cast<typename F::Weight*>(panel + kPanelHeader<F>);
  for (size_t k = 0; k < source.depth; ++k) {
    auto* line = weights + k / F::kGroup * F::kGroup * kPanel + k % F::kGroup;
    for (size_t c = 0; c < columns; ++c) {
      if constexpr (F::kScaled) {
        line[c * F::kGroup] = F::narrow(at(k, c) * factors[c]);
        offsets[c] += F::kOffset * line[c * F::kGroup];
      } else {
        line[c * F::kGroup] = F::narrow(at(k, c));
      }
    }
  }
  if constexpr (F::kScaled) {
    std::memcpy(panel, steps, sizeof steps);
    std::memcpy(panel + sizeof steps, offsets, sizeof offsets);
  }
}

template <class F>
void pack(const Source& source, std::byte* packed) {
  for (size_t first = 0; first < source.columns; first += kPanel)
    pack_panel<F>(source, first, packed + packed_bytes<F>(source.depth, first));
}

// A converted row is its inputs, then its scale in the last four bytes.
template <class F>
size_t converted_row_bytes(size_t depth) {
  return round_up(round_up(depth, F::kGroup) * sizeof(typename F::Input) + sizeof(float), 64);
}

template <class F>
size_t scratch_bytes(size_t count, size_t depth) {
  return F::kConvertsRows ? count * converted_row_bytes<F>(depth) : 0;
}

template <class F>
void convert_row(const float* __restrict row, size_t depth, std::byte* converted) {
  float factor = 1;
  if constexpr (F::kScaled) {
    Floats lanes = {};
    size_t k = 0;
    for (; k + kLanes <= depth; k += kLanes)
      lanes = larger(lanes, magnitude(load<Floats>(row + k)));
    float largest = largest_of(lanes);
    for (; k < depth; ++k) largest = larger(largest, __builtin_fabsf(row[k]));
    store(converted + converted_row_bytes<F>(depth) - sizeof(float), step_for(largest));
    factor = 1 / step_for(largest);
  }
  auto* __restrict inputs = reinterpret_cast<typename F::Input*>(converted);
  for (size_t k = 0; k < depth; ++k) inputs[k] = F::convert(row[k] * factor);
  for (size_t k = depth; k % F::kGroup != 0; ++k) inputs[k] = F::convert(0);
}

}  // namespace
}  // namespace pfnrt::cpu
