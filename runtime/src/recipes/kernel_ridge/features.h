// The kernel ridge recipes' features: numbers, one indicator a category, and one for missing.
#pragma once

#include <optional>

#include "recipes/recipe.h"
#include "recipes/statistics.h"

namespace pfnrt {

// Every feature has two forms: its rank, and its z-score, whose tails the caller then softens with
// Target::soften. An interpolated rank moves smoothly from one training value to the next.
enum Form : size_t { kRanked, kScaled, kInterpolated };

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
