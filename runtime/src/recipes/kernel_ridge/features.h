// The kernel ridge recipes' features: numbers, one indicator a category, and one for missing.
#pragma once

#include <optional>

#include "recipes/recipe.h"
#include "recipes/statistics.h"

namespace pfnrt {

// Every feature has two forms: its rank, and its z-score with softened tails. An interpolated rank
// moves smoothly from one training value to the next.
enum Form : size_t { kRanked, kScaled, kInterpolated };

// 3·asinh(score / 3). The library's asinh spends most of its time on digits below 1e-16.
template <class Real>
Real softened(Real score) {
  const Real size = std::abs(score) / 3;
  return std::copysign(3 * std::log(size + std::sqrt(size * size + 1)), score);
}

class Feature {
 public:
  // The column's number, or with a `level` whether the cell equals it. NaN is the missing level.
  Feature(size_t column, std::span<const double> values, std::optional<double> level);
  explicit Feature(RecordReader& record);  // all that `apply` needs
  void write(RecordWriter& record) const { record(level_, share_, ranks_, score_); }

  // In place.
  void apply(std::span<double> cells, Form form) const;

  size_t column = 0;     // in the sample
  double relevance = 0;  // the share of its ranks' variance that lies between classes

 private:
  bool matches(double cell) const {
    return std::isnan(*level_) ? std::isnan(cell) : cell == *level_;
  }

  std::optional<double> level_;
  double share_ = 0;  // of the rows that have the level
  Ranks ranks_;       // these two serve a number
  ZScore score_;
};

// At most 512, by falling relevance.
std::vector<Feature> find_features(const Sample& sample, const Workers& workers);

}  // namespace pfnrt
