// How the logarithm of an error's size follows the features: a sum of one parabola for each.
#pragma once

#include <array>
#include <span>

namespace pfnrt {

constexpr size_t kDirectFeatures = 12;  // that the network reads
using DirectFeatures = std::array<float, kDirectFeatures>;

struct ErrorScale {
  // Fits the logarithms of the errors' sizes. A term that could be chance is left at zero.
  static ErrorScale learn(std::span<const DirectFeatures> rows, std::span<const double> log_sizes);

  // Its mean over the rows that it learnt from is zero.
  float at(const DirectFeatures& row) const;
  void fields(auto& record) { record(slopes, curvatures, constant, deviation); }

  DirectFeatures slopes, curvatures;
  float constant;
  float deviation;  // over those rows
};

}  // namespace pfnrt
