// Rows times a packed matrix, for every format.
//
// Many rows are bound by arithmetic: a panel stays in cache while tiles of kTileRows rows pass over
// it. A few rows are bound by bytes and by the latency of the multiply-add, so their tiles span
// several panels. Each output is summed in the same order whatever the tile, which is why a row's
// result does not depend on its batch.
#pragma once

#include "cpu/simd/elementary.h"
#include "cpu/simd/packing.h"

namespace pfnrt::cpu {
namespace {

struct Tile {
  const std::byte* rows;
  size_t row_bytes;
  const std::byte* panel;
  size_t panel_bytes;
  size_t groups;
  const std::byte* upcoming;  // memory to prefetch, 16 bytes a step
  const float* bias;
  bool accumulate;
  float* out;
  size_t out_stride;
};

// What turns one vector of a tile's sums into floats.
template <class F>
struct PanelScales {
  PFNRT_INLINE PanelScales(const Tile& tile, size_t vector) {
    if constexpr (F::kScaled) {
      const std::byte* header =
          tile.panel + vector / 2 * tile.panel_bytes + vector % 2 * sizeof steps;
      steps = load<Floats>(header);
      offsets = load<Ints>(header + kPanel * sizeof(float));
    }
  }

  PFNRT_INLINE Floats apply(typename F::Sum sum, const Tile& tile, size_t row) const {
    if constexpr (F::kScaled) {
      if constexpr (F::kOffset != 0) sum -= offsets;
      const auto row_step = load<float>(tile.rows + (row + 1) * tile.row_bytes - sizeof(float));
      return __builtin_convertvector(sum, Floats) * (steps * row_step);
    } else {
      return sum;
    }
  }

  Floats steps = {};
  Ints offsets = {};
};

// Up to this many rows, a tile waits for memory. The hardware's prefetcher stops at every page.
constexpr size_t kStreamingRows = 4;
constexpr size_t kBytesAhead = 4096;
constexpr size_t kStepsTogether = 4;

// Asks for what a later step will read, once a cache line.
template <class F, size_t kPanels>
PFNRT_INLINE void fetch_ahead(const typename F::Weight* weight, size_t vector) {
  constexpr bool kVectorFillsLine = kLanes * F::kGroup * sizeof(typename F::Weight) >= 64;
  const auto later = reinterpret_cast<uintptr_t>(weight) + kBytesAhead / kPanels;
  if (kVectorFillsLine || vector % 2 == 0) __builtin_prefetch(reinterpret_cast<void*>(later));
}

template <class F, size_t kRows, size_t kPanels>
[[gnu::noinline]] void run_tile(const Tile& given) {
  using Weight = typename F::Weight;
  using Input = typename F::Input;
  constexpr size_t kVectors = 2 * kPanels;
  const Tile tile = given;  // a copy, which stores to `out` cannot alias
  typename F::Sum sums[kRows][kVectors] = {};

  const auto step = [&](size_t group) __attribute__((always_inline)) {
    decltype(F::weights(nullptr)) weights[kVectors];
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      const std::byte* panel = tile.panel + v / 2 * tile.panel_bytes + kPanelHeader<F>;
      const size_t offset = (group * kPanel + v % 2 * kLanes) * F::kGroup;
      const Weight* weight = reinterpret_cast<const Weight*>(panel) + offset;
      if constexpr (kRows <= kStreamingRows) fetch_ahead<F, kPanels>(weight, v);
      weights[v] = F::weights(weight);
    }
#pragma GCC unroll 12
    for (size_t r = 0; r < kRows; ++r) {
      const auto* row = reinterpret_cast<const Input*>(tile.rows + r * tile.row_bytes);
      const auto input = F::input(row + group * F::kGroup);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) sums[r][v] = F::step(sums[r][v], input, weights[v]);
    }
  };
  size_t group = 0;
  if constexpr (SumsInRuns<F>) {
    Ints totals[kRows][kVectors] = {};
    for (; group < tile.groups; group += kStepsTogether) {
      __builtin_prefetch(tile.upcoming + group * 16, 0, 2);
      PFNRT_EACH(r, kRows) {
        const auto* run = reinterpret_cast<const Input*>(tile.rows + r * tile.row_bytes);
        PFNRT_EACH(v, kVectors) sums[r][v] = F::input(run + group * F::kGroup + 2);
      }
      PFNRT_EACH(i, kStepsTogether) step(group + i);
      PFNRT_EACH(r, kRows) PFNRT_EACH(v, kVectors) F::end_run(sums[r][v], totals[r][v]);
    }
    PFNRT_EACH(r, kRows) PFNRT_EACH(v, kVectors) sums[r][v] = totals[r][v];
  }
  // Twelve rows have more addresses than x86 has registers, and a longer step recalls them less
  // often.
  for (; kRows == kTileRows && group + kStepsTogether <= tile.groups; group += kStepsTogether) {
    __builtin_prefetch(tile.upcoming + group * 16, 0, 2);
    PFNRT_EACH(i, kStepsTogether) step(group + i);
  }
  for (; group < tile.groups; ++group) step(group);

#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    // Always added, so that every tile shape fuses it with int8's scale in the same way.
    const Floats bias = tile.bias ? load<Floats>(tile.bias + v * kLanes) : Floats{};
    const PanelScales<F> scales(tile, v);
#pragma GCC unroll 12
    for (size_t r = 0; r < kRows; ++r) {
      float* out = tile.out + r * tile.out_stride + v * kLanes;
      Floats result = scales.apply(sums[r][v], tile, r) + bias;
      if (tile.accumulate) result += load<Floats>(out);
      store(out, result);
    }
  }
}

// `columns` is a multiple of kPanel.
[[gnu::noinline]] void activate(Finish finish, float* out, size_t stride, size_t rows,
                                size_t columns) {
  for (size_t r = 0; r < rows && finish == Finish::gelu; ++r)
    map_row(out + r * stride, columns, [](auto& x) { gelu(x); });
  for (size_t r = 0; r < rows && finish == Finish::exp_of_negative; ++r)
    map_row(out + r * stride, columns, [](auto& x) {
      for (Floats& vector : x) vector *= -kLog2e;
      exp2(x);
    });
}

// A deep float32 matrix comes from memory a quarter faster in two streams, even if sums then spill.
template <class F>
constexpr size_t kTwoPanelRows = sizeof(typename F::Weight) == 4 ? kStreamingRows : 2;

template <class F, size_t kRows = kTileRows>
void run_rows(const Tile& tile, size_t rows, size_t panels) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return run_rows<F, kRows - 1>(tile, rows, panels);
  }
  if constexpr (kRows == 1) {
    if (panels == 4) return run_tile<F, 1, 4>(tile);
  }
  if constexpr (kRows <= kTwoPanelRows<F>) {
    if (panels == 2) return run_tile<F, kRows, 2>(tile);
  }
  run_tile<F, kRows, 1>(tile);
}

// The last panel, when it is not full, works on copies that are.
template <class F>
void finish_edge(Tile tile, size_t rows, size_t columns, Finish finish) {
  float padded[kTileRows][kPanel] = {}, bias[kPanel] = {};
  float* const out = tile.out;
  const size_t stride = tile.out_stride, bytes = columns * sizeof(float);
  if (tile.bias) tile.bias = static_cast<float*>(std::memcpy(bias, tile.bias, bytes));
  for (size_t r = 0; tile.accumulate && r < rows; ++r)
    std::memcpy(padded[r], out + r * stride, bytes);
  tile.out = padded[0];
  tile.out_stride = kPanel;
  run_rows<F>(tile, rows, 1);
  activate(finish, padded[0], kPanel, rows, kPanel);
  for (size_t r = 0; r < rows; ++r) std::memcpy(out + r * stride, padded[r], bytes);
}

// Converts the rows into `scratch`, if the format needs that.
template <class F>
Tile first_tile(const Product& product, std::byte* scratch) {
  Tile tile = {};
  tile.rows = reinterpret_cast<const std::byte*>(product.rows);
  tile.row_bytes = product.row_stride * sizeof(float);
  if constexpr (F::kConvertsRows) {
    tile.rows = scratch;
    tile.row_bytes = converted_row_bytes<F>(product.depth);
    convert_rows<F>(product, scratch);
  }
  tile.panel = product.packed;
  tile.panel_bytes = panel_bytes<F>(product.depth);
  tile.groups = round_up(product.depth, F::kGroup) / F::kGroup;
  tile.accumulate = product.finish == Finish::accumulate;
  tile.out_stride = product.out_stride;
  return tile;
}

template <class F>
void multiply(const Product& product, std::byte* scratch) {
  Tile tile = first_tile<F>(product, scratch);
  const std::byte* const rows = tile.rows;
  const size_t two_panel_rows = product.depth >= 1024 ? kTwoPanelRows<F> : 2;
  for (size_t column = 0; column < product.columns;) {
    const size_t left = product.columns - column;
    size_t panels = product.count == 1 ? 4 : product.count <= two_panel_rows ? 2 : 1;
    while (panels > 1 && panels * kPanel > left) panels /= 2;
    tile.bias = product.bias ? product.bias + column : nullptr;
    // Successive tiles fetch successive parts of the next panel.
    size_t fetched = left > kPanel ? tile.panel_bytes : 0;
    for (size_t r = 0; r < product.count; r += kTileRows) {
      tile.rows = rows + r * tile.row_bytes;
      tile.out = product.out + r * product.out_stride + column;
      tile.upcoming = tile.panel + fetched;
      if (left > kPanel && fetched + 32 * tile.groups <= 2 * tile.panel_bytes)
        fetched += 16 * tile.groups;
      const size_t count = smaller(kTileRows, product.count - r);
      if (left < kPanel) {
        finish_edge<F>(tile, count, left, product.finish);
      } else {
        run_rows<F>(tile, count, panels);
      }
    }
    column += panels * kPanel;
    tile.panel += panels * tile.panel_bytes;
  }
  activate(product.finish, product.out, product.out_stride, product.count,
           product.columns / kPanel * kPanel);
}

}  // namespace
}  // namespace pfnrt::cpu
