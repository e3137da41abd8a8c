// From a column's z-scores to a feature, as both published models make it: an optional power
// transform, and then soft limits on outliers.
#pragma once

#include <optional>

#include "recipes/recipe.h"
#include "recipes/statistics.h"

namespace pfnrt {

// SciPy keeps lambda · log1p(20 · the largest size) within these, by the data's type. One real
// column in twenty reaches those of float32.
struct LambdaBounds {
  double lowest, highest;
};
constexpr LambdaBounds kFloat32Lambdas{-35.697, 36.390}, kFloat64Lambdas{-336.176, 336.870};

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
class ColumnTransforms {
 public:
  // The other transform has the same settings, less the power.
  ColumnTransforms(const std::vector<double>& scores, std::span<const Member> members,
                   const ColumnTransform::Settings& alternate);
  ColumnTransforms() = default;
  void fields(auto& record) { record(of_); }

  bool serves(const Member& member) const { return of_[member.alternate].has_value(); }
  double apply(int alternate, double score) const {
    return of_[alternate] ? (*of_[alternate])(score) : 0;
  }

 private:
  std::optional<ColumnTransform> of_[2];
};

}  // namespace pfnrt
