// From a row's values to its cells' tokens. The column stage knows only this interface.
#pragma once

#include <span>

#include "engine/blocks/layers.h"

namespace pfnrt::native {

struct Cell {
  const float* row;  // its values, and then its label
  size_t index;
};

class CellEncoder {
 public:
  virtual ~CellEncoder() = default;

  // One token for each of at most kTileTokens cells, of rows that have `columns` values.
  virtual void embed(std::span<const Cell> cells, size_t columns, Rows tokens) const = 0;
  // After the column stage's blocks.
  virtual void finish(std::span<const Cell>, size_t /*columns*/, Rows /*tokens*/) const {}
};

// A cell holds `size` columns: the next ones, or if cyclic, those 1, 2, 4, ... places on.
struct Grouping {
  size_t size;
  bool cyclic;
  size_t planes;  // a row has so many runs of one number for each column
};

// A linear map of each group. If `affine`, the column stage gives each value a gain and an offset.
std::unique_ptr<CellEncoder> linear_cell_encoder(const Weights& cells, Grouping grouping,
                                                 size_t width, bool affine);
// The norm of a linear map of each group, and of the sines and cosines of `waves` maps of it.
std::unique_ptr<CellEncoder> fourier_cell_encoder(const Weights& cells, Grouping grouping,
                                                  size_t width, size_t waves);

}  // namespace pfnrt::native
