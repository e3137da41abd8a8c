// Products in int8 and bfloat16 on Intel's matrix tiles, which read the packed panels as they are.
//
// A block is 32 rows by one panel, in four tiles of 16 × 16 sums. Its sums are scaled and stored
// while the tiles work on the next.
#pragma once

#include "cpu/simd/matmul.h"

namespace pfnrt::cpu {
namespace {

constexpr size_t kAmxRows = 16, kAmxBytes = 64;
// Fewer rows are bound by memory, and the vector tiles give the same whole numbers.
constexpr size_t kFewestInt8AmxRows = 5;

struct alignas(64) AmxShapes {
  uint8_t palette = 1, unused[15] = {};
  uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

// GCC's tile intrinsics do not say which memory they touch.
PFNRT_INLINE void settle_memory(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

#define PFNRT_TILE_STEP(sums, rows, weights) \
  if constexpr (F::kScaled) {                \
    _tile_dpbusd(sums, rows, weights);       \
  } else {                                   \
    _tile_dpbf16ps(sums, rows, weights);     \
  }

// Into tiles 0 and 1 and, with `kIsTall`, 2 and 3. Each step prefetches `lines` of tile.upcoming.
template <class F, bool kIsTall>
PFNRT_INLINE void sum_block(Tile& tile, size_t lines) {
  constexpr size_t kGroupBytes = 4 * kPanel;
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (size_t group = 0; group < tile.groups; group += kAmxRows) {
    const std::byte* const rows = tile.rows + 4 * group;
    const std::byte* const weights = tile.panel + kPanelHeader<F> + group * kGroupBytes;
    _tile_loadd(4, rows, tile.row_bytes);
    _tile_loadd(6, weights, kGroupBytes);
    PFNRT_TILE_STEP(0, 4, 6)
    _tile_loadd(7, weights + kAmxBytes, kGroupBytes);
    PFNRT_TILE_STEP(1, 4, 7)
    if constexpr (kIsTall) {
      _tile_loadd(5, rows + kAmxRows * tile.row_bytes, tile.row_bytes);
      PFNRT_TILE_STEP(2, 5, 6)
      PFNRT_TILE_STEP(3, 5, 7)
    }
    for (size_t line = 0; line < lines; ++line, tile.upcoming += 64)
      __builtin_prefetch(tile.upcoming, 0, 2);
  }
}

template <class F>
using BlockSums = typename F::Sum[2 * kAmxRows][2];

template <class F>
PFNRT_INLINE void store_block(const BlockSums<F>& sums, const Tile& tile, size_t rows,
                              size_t columns) {
  const uint32_t wanted = uint32_t((uint64_t(1) << columns) - 1);
  PFNRT_EACH(v, 2) {
    const auto mask = __mmask16(wanted >> v * kLanes);
    const Floats bias = tile.bias ? _mm512_maskz_loadu_ps(mask, tile.bias + v * kLanes) : Floats{};
    const PanelScales<F> scales(tile, v);
#pragma GCC unroll 4
    for (size_t r = 0; r < rows; ++r) {
      float* const out = tile.out + r * tile.out_stride + v * kLanes;
      Floats result = scales.apply(sums[r][v], tile, r) + bias;
      if (tile.accumulate) result += _mm512_maskz_loadu_ps(mask, out);
      _mm512_mask_storeu_ps(out, mask, result);
    }
  }
}

template <class F>
void multiply_on_amx(const Product& product, std::byte* scratch) {
  if ((F::kScaled && product.count < kFewestInt8AmxRows) || !may_use_amx())
    return multiply<F>(product, scratch);
  static constexpr AmxShapes kShapes;
  Tile tile = first_tile<F>(product, scratch), waiting = tile;
  size_t waiting_rows = 0, waiting_columns = 0;
  BlockSums<F> sums;
  const size_t steps = round_up(product.count, 2 * kAmxRows) / (2 * kAmxRows) *
                       (round_up(tile.groups, kAmxRows) / kAmxRows);
  const size_t lines = tile.panel_bytes / 64 / steps + 1;
  settle_memory(&kShapes);
  _tile_loadconfig(&kShapes);
  for (size_t column = 0; column < product.columns;
       column += kPanel, tile.panel += tile.panel_bytes) {
    tile.bias = product.bias ? product.bias + column : nullptr;
    tile.upcoming = tile.panel + tile.panel_bytes;
    for (size_t r = 0; r < product.count; r += 2 * kAmxRows) {
      const size_t rows = smaller(2 * kAmxRows, product.count - r);
      tile.rows = scratch + r * tile.row_bytes;
      tile.out = product.out + r * product.out_stride + column;
      rows > kAmxRows ? sum_block<F, true>(tile, lines) : sum_block<F, false>(tile, lines);
      store_block<F>(sums, waiting, waiting_rows, waiting_columns);
      settle_memory(sums);
      _tile_stored(0, &sums[0][0], sizeof sums[0]);
      _tile_stored(1, &sums[0][1], sizeof sums[0]);
      if (rows > kAmxRows) {
        _tile_stored(2, &sums[kAmxRows][0], sizeof sums[0]);
        _tile_stored(3, &sums[kAmxRows][1], sizeof sums[0]);
      }
      settle_memory(sums);
      waiting = tile;
      waiting_rows = rows;
      waiting_columns = smaller(kPanel, product.columns - column);
    }
  }
  _tile_release();
  store_block<F>(sums, waiting, waiting_rows, waiting_columns);

  const size_t whole = product.columns / kPanel * kPanel,
               edge_bytes = (product.columns - whole) * sizeof(float);
  activate(product.finish, product.out, product.out_stride, product.count, whole);
  for (size_t r = 0; r < product.count && edge_bytes > 0 && product.finish == Finish::gelu; ++r) {
    float padded[kPanel] = {};
    float* const edge = product.out + r * product.out_stride + whole;
    activate(product.finish, static_cast<float*>(std::memcpy(padded, edge, edge_bytes)), 0, 1,
             kPanel);
    std::memcpy(edge, padded, edge_bytes);
  }
}

}  // namespace
}  // namespace pfnrt::cpu
