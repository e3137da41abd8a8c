// Down each column: inducing vectors summarise the training rows' cells, and every cell attends to
// them. Its context is their keys and values, as members × cells × blocks caches.
#pragma once

#include <array>

#include "cpu/narrow_attention.h"
#include "engine/column_row/network.h"

namespace pfnrt::native::column_row {

// Tokens of several rows: cell j of row r is at rows[r * row_step + j].
struct Cells {
  Rows rows;
  size_t row_step;

  float* at(size_t row, size_t cell) const { return rows[row * row_step + cell]; }
};

class ColumnStage {
 public:
  ColumnStage(const Layers& layers, ContextShape shape);

  size_t cells() const { return cells_; }  // of a row
  size_t context_bytes() const {
    return shape_.members * cells_ * blocks_ * attention_.cache_bytes();
  }

  // Writes the caches of one member's column of cells, in memory for that column alone. If `kept`
  // is given, it gets the training rows' tokens, which `embed` would otherwise work out again.
  void encode(const float* rows, size_t member, size_t cell, std::byte* context,
              const Cells* kept) const;

  // The tokens of the range's rows. The workers share its cells.
  void embed(const float* rows, Range range, bool has_labels, const std::byte* context, Cells out,
             const Workers& workers) const;

 private:
  // Tokens `first` to `first + count` of a range's, which are in the order (cell, row).
  struct Tile {
    Range range;
    size_t first, count;

    size_t cell(size_t token) const { return (first + token) / range.count; }
    size_t row(size_t token) const { return (first + token) % range.count; }
  };

  size_t cache_offset(size_t member, size_t cell, size_t block) const {
    return ((member * cells_ + cell) * blocks_ + block) * attention_.cache_bytes();
  }
  std::array<Cell, kTileTokens> cells_of(const float* rows, Tile tile) const;
  void start(const float* rows, Tile tile, bool has_labels, Rows tokens) const;
  void summarise(size_t block, ConstRows tokens, std::byte* cache) const;
  void distribute(size_t block, Tile tile, const std::byte* context, Rows tokens) const;
  void finish(const float* rows, Tile tile, Rows tokens, Cells out) const;

  const Layers& layers_;
  const Sizes& sizes_;
  const ContextShape shape_;
  const size_t cells_, blocks_, width_;
  const cpu::NarrowAttention attention_;
  std::vector<std::vector<float>> inducing_queries_;  // by block; they depend on the rows' count
};

}  // namespace pfnrt::native::column_row
