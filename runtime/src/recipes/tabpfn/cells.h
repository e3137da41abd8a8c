// From a column's number to the three inputs that TabPFN-3.5 takes for a cell. Ranks jump at ties,
// so values are compared in float32, as the package does.
#pragma once

#include <array>

#include "recipes/column_transform.h"

namespace pfnrt::tabpfn {

class CellScale {
 public:
  CellScale(const std::vector<double>& training, double outlier_deviations, size_t most_edges)
      : limits_(training, {std::nullopt, outlier_deviations}) {
    for (const double value : training) sorted_.push_back(softened(value));
    mean_ = float(Moments(sorted_).mean);
    std::ranges::replace_if(sorted_, [](double value) { return !std::isfinite(value); }, mean_);
    std::ranges::sort(sorted_);
    Moments filled(sorted_);
    if (filled.deviation == 0) filled.deviation = 1;
    score_.emplace(filled, 0x1p-23);

    std::ranges::unique_copy(sorted_, std::back_inserter(edges_));
    if (edges_.size() <= most_edges) return;
    const auto step = float(double(sorted_.size() - 1) / double(most_edges - 1));
    edges_.assign(most_edges, sorted_.back());
    for (size_t i = 0; i + 1 < most_edges; ++i)
      edges_[i] = sorted_[size_t(std::rint(float(i) * step))];
  }

  // A z-score; a flag for a value that is not finite; and a rank between 0 and 1.
  std::array<double, 3> operator()(double value) const {
    value = softened(value);
    const double flag = std::isfinite(value) ? 0 : std::isnan(value) ? -2 : value > 0 ? 2 : 4;
    if (flag != 0) value = mean_;
    return {(*score_)(value), flag, rank(value) / double(sorted_.size())};
  }

 private:
  double softened(double value) const { return std::isnan(value) ? value : float(limits_(value)); }

  // The number of training values below it, where ties count half.
  double rank(double value) const {
    const auto count = [this](auto end) { return double(end - sorted_.begin()); };
    value = std::clamp(value, edges_.front(), edges_.back());
    const auto right = std::ranges::lower_bound(edges_, value);
    const auto [below, up_to] = std::ranges::equal_range(sorted_, *right);
    if (*right == value) return (count(below) + count(up_to)) / 2;
    const double left = right[-1], up_to_left = count(std::ranges::upper_bound(sorted_, left));
    return std::lerp(up_to_left, count(below), (value - left) / (*right - left));
  }

  ColumnTransform limits_;
  double mean_;                 // takes the place of what is not finite
  std::vector<double> sorted_;  // the training values, filled and softened
  std::vector<double> edges_;   // the values between which ranks are interpolated
  std::optional<ZScore> score_;
};

}  // namespace pfnrt::tabpfn
