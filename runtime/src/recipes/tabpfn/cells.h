// From a column's number to the three inputs that TabPFN-3.5 takes for a cell.
#pragma once

#include "recipes/column_transform.h"

namespace pfnrt::tabpfn {

struct Cell {
  float score, flag, rank;  // a z-score; what kind of value is missing, or 0; and a rank in (0, 1)
};

// Ranks jump at ties, so values are compared in float32, as the package does.
class CellScale {
 public:
  CellScale(std::span<const float> training, double outlier_deviations, size_t most_edges);

  Cell operator()(float value) const;

 private:
  float softened(float value) const { return std::isnan(value) ? value : float(limits_(value)); }
  double rank(float value) const;

  ColumnTransform limits_;
  float mean_;                 // takes the place of what is not finite
  std::vector<float> sorted_;  // the training values, filled and softened
  std::vector<float> edges_;   // the values between which ranks are interpolated
  std::optional<ZScore> score_;
};

}  // namespace pfnrt::tabpfn
