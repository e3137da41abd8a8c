// A packed matrix is a run of panels, each kPanel columns wide and zero-padded:
//   [kPanel scales][kPanel offsets]      for int8 only
//   [depth / kGroup][kPanel][kGroup]     weights
// so a product reads it once, front to back.
#pragma once

#include "cpu/simd/elementary.h"
#include "cpu/simd/int8_format.h"

namespace pfnrt::cpu {
namespace {

template <class F>
constexpr size_t kPanelHeader = F::kScaled ? 2 * kPanel * sizeof(float) : 0;

// AMX reads 16 groups of 32 rows at a time.
#if defined(PFNRT_AMX)
constexpr size_t kGroupsTogether = 16, kRowsTogether = 32;
#else
constexpr size_t kGroupsTogether = 1, kRowsTogether = 1;
#endif

template <class F>
size_t padded_depth(size_t depth) {
  return round_up(depth, F::kGroup * (F::kConvertsRows ? kGroupsTogether : 1));
}

template <class F>
size_t panel_bytes(size_t depth) {
  const size_t weights = padded_depth<F>(depth) * kPanel * sizeof(typename F::Weight);
  return round_up(kPanelHeader<F> + weights, 64);
}

template <class F>
size_t packed_bytes(size_t depth, size_t columns) {
  return round_up(columns, kPanel) / kPanel * panel_bytes<F>(depth);
}

// The step that maps a largest magnitude to 127.
float step_for(float largest) { return larger(largest, 1e-30f) / 127; }

template <class F = void>
PFNRT_INLINE float largest_size(const float* values, size_t count) {
  Floats lanes = {};
  size_t k = 0;
  if constexpr (SumsInRuns<F>)
    for (; k < count; k += 2 * kLanes) lanes = larger(lanes, F::run_sizes(values + k));
  for (; k + kLanes <= count; k += kLanes)
    lanes = larger(lanes, magnitude(load<Floats>(values + k)));
  float largest = largest_of(lanes);
  for (; k < count; ++k) largest = larger(largest, __builtin_fabsf(values[k]));
  return largest;
}

// One step of the depth in a panel's columns, with zeros past the source's ends.
PFNRT_INLINE void read_line(const Source& source, size_t first, size_t k, float (&line)[kPanel]) {
  const size_t columns = k < source.depth ? smaller(kPanel, source.columns - first) : 0;
  const size_t start = k * source.depth_stride + first * source.column_stride;
  if (columns == kPanel && source.column_stride == 1) {
    std::memcpy(line, source.data + start, sizeof line);
  } else {
    std::memset(line, 0, sizeof line);
#pragma GCC unroll 8
    for (size_t c = 0; c < columns; ++c) line[c] = source.data[start + c * source.column_stride];
  }
}

// For each of a panel's columns, the largest magnitude.
PFNRT_INLINE void find_largest(const Source& source, size_t first, float (&largest)[kPanel]) {
  if (source.depth_stride == 1) {
    for (size_t c = 0; c < smaller(kPanel, source.columns - first); ++c)
      largest[c] = largest_size(source.data + (first + c) * source.column_stride, source.depth);
    return;
  }
  for (size_t k = 0; k < source.depth; ++k) {
    float line[kPanel];
    read_line(source, first, k, line);
    for (size_t c = 0; c < kPanel; ++c) largest[c] = larger(largest[c], __builtin_fabsf(line[c]));
  }
}

template <class F>
void pack_panel(const Source& given, size_t first, std::byte* panel) {
  const Source source = given;
  float steps[kPanel] = {}, factors[kPanel];
  int32_t offsets[kPanel] = {};
  if constexpr (F::kScaled) {
    find_largest(source, first, steps);
    for (size_t c = 0; c < kPanel; ++c) factors[c] = 1 / (steps[c] = step_for(steps[c]));
  }

  std::byte* to = panel + kPanelHeader<F>;
  for (size_t k = 0; k < source.depth; k += F::kGroup) {
    float lines[F::kGroup][kPanel];
    typename F::Weight weights[kPanel][F::kGroup];
    PFNRT_EACH(g, F::kGroup) read_line(source, first, k + g, lines[g]);
    for (size_t c = 0; c < kPanel; ++c) {
      PFNRT_EACH(g, F::kGroup) {
        if constexpr (F::kScaled) {
          weights[c][g] = F::narrow(lines[g][c] * factors[c]);
          offsets[c] += F::kOffset * weights[c][g];
        } else {
          weights[c][g] = F::narrow(lines[g][c]);
        }
      }
    }
    std::memcpy(to, weights, sizeof weights);
    to += sizeof weights;
  }
  std::memset(to, 0, size_t(panel + panel_bytes<F>(source.depth) - to));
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
  return round_up(padded_depth<F>(depth) * sizeof(typename F::Input) + sizeof(float), 64);
}

template <class F>
size_t scratch_bytes(size_t count, size_t depth) {
  return F::kConvertsRows ? round_up(count, kRowsTogether) * converted_row_bytes<F>(depth) : 0;
}

template <class F>
PFNRT_INLINE void convert_row(const float* __restrict row, size_t depth, float factor,
                              std::byte* converted) {
  auto* __restrict inputs = reinterpret_cast<typename F::Input*>(converted);
  size_t k = 0;
  if constexpr (SumsInRuns<F>)
    for (; k < depth; k += 2 * kLanes) store(inputs + k, F::convert_run(row + k, factor));
  if constexpr (requires { F::convert_vector(Floats{}); })
    for (; k + kLanes <= depth; k += kLanes)
      store(inputs + k, F::convert_vector(load<Floats>(row + k) * factor));
  for (; k < depth; ++k) inputs[k] = F::convert(row[k] * factor);
  for (; k < padded_depth<F>(depth); ++k) inputs[k] = F::convert(0);
}

// A few rows' scales are found together, since each is a long chain of dependent steps.
template <class F>
void convert_rows(const Product& product, std::byte* scratch) {
  constexpr size_t kTogether = 4;
  const size_t depth = product.depth, count = product.count, stride = product.row_stride;
  const size_t bytes = converted_row_bytes<F>(depth);
  for (size_t first = 0; first < count; first += kTogether) {
    const float* const rows = product.rows + first * stride;
    const size_t size = smaller(kTogether, count - first);
    float factors[kTogether] = {1, 1, 1, 1};
    for (size_t r = 0; F::kScaled && r < size; ++r) {
      const float step = step_for(largest_size<F>(rows + r * stride, depth));
      store(scratch + (first + r + 1) * bytes - sizeof step, step);
      factors[r] = 1 / step;
    }
    for (size_t r = 0; r < size; ++r)
      convert_row<F>(rows + r * stride, depth, factors[r], scratch + (first + r) * bytes);
  }
}

}  // namespace
}  // namespace pfnrt::cpu
