// From a column's z-scores to a feature, as both published models make it: an optional power
// transform, and then soft limits on outliers.
#pragma once

#include <optional>

#include "recipes/statistics.h"
#include "recipes/yeo_johnson.h"

namespace pfnrt {

class ColumnTransform {
 public:
  struct Settings {
    std::optional<LambdaBounds> power;  // a standardised Yeo-Johnson transform, within these
    // Beyond so many deviations of the inliers, a value grows only as its logarithm.
    double outlier_deviations = 4;
    double least_deviation = 0;
  };

  ColumnTransform(std::vector<double> scores, const Settings& settings);
  ColumnTransform() = default;
  void fields(auto& record) { record(lambda_, mean_, deviation_, low_, high_); }

  double operator()(double score) const;  // NaN gives 0

 private:
  double standardised(double score) const;

  std::optional<double> lambda_;
  double mean_ = 0, deviation_ = 1, low_ = 0, high_ = 0;
};

// A column's transforms by Member::alternate. Only those that a member uses are there.
struct ColumnTransforms {
  void fields(auto& record) { record(of); }

  std::optional<ColumnTransform> of[2];
};

}  // namespace pfnrt
