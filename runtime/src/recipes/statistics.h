// Statistics of one column's training values.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "io/records.h"

namespace pfnrt {

// Of the finite values. Neither overflows, whatever their size.
struct Moments {
  explicit Moments(std::span<const double> values);

  double population_deviation() const {
    return count ? deviation * std::sqrt(double(count - 1) / double(count)) : 0;
  }

  size_t count = 0;
  double mean = 0;
  double deviation = 0;  // the sample's: divided by count - 1
};

// z-scores within ±100. NaN stays NaN, and inf is just another extreme value.
class ZScore {
 public:
  ZScore(const Moments& moments, double epsilon)
      : mean_(moments.mean), deviation_(moments.deviation + epsilon) {}
  explicit ZScore(RecordReader& record)
      : mean_(record.value<double>()), deviation_(record.value<double>()) {}

  void write(RecordWriter& record) const {
    record.value(mean_);
    record.value(deviation_);
  }

  double operator()(double value) const {
    return std::clamp((value - mean_) / deviation_, -100.0, 100.0);
  }

 private:
  double mean_, deviation_;
};

// A value's mid-rank among the training values, scaled to zero mean and unit variance. NaN gives 0.
// A value that float32 has rounded has the rank of the one that it came from.
class Ranks {
 public:
  explicit Ranks(std::span<const double> values);
  explicit Ranks(RecordReader& record);
  void write(RecordWriter& record) const;

  // In place. Between two training values, the rank is halfway unless it is interpolated.
  void apply(std::span<double> values, bool interpolates = false) const;

 private:
  template <size_t N>
  void search(double* values, bool interpolates) const;
  double rank_between(size_t place, double value) const;
  double rank_near(size_t place, double value) const;

  std::vector<double> distinct_;  // ascending, then inf
  std::vector<double> ranks_;     // for each: that of values just below it, and its own
};

// Whether two different values occur, NaN aside.
bool varies(std::span<const double> values);

// The share of the variance of centred `values` that lies between the classes.
double between_class_share(std::span<const double> values, std::span<const uint32_t> labels,
                           size_t classes);

}  // namespace pfnrt
