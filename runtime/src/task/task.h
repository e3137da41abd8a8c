// What is predicted, and how a row's scores become its answer.
#pragma once

#include <array>
#include <cmath>
#include <span>

#include "task/exposure.h"

namespace pfnrt {

// How far a series may wander from its forecast outside the times that were seen.
struct RandomWalk {
  void fields(auto& record) { record(slot, first, last, rate); }

  uint32_t slot = 0;  // of the time
  double first = 0, last = 1;
  // At h times the span outside it, the deviation is rate · √(h + h²): a random walk's, and that
  // of an error in its slope.
  double rate = 0;
};

// A classification's scores are one logit for each class. A regression's are the mean and then
// the quantiles at quantile_levels(), each of which stands for x = centre + scale · score. The
// answer is x, or with a unit, unit · sinh(x): a line near zero, and an exponential far from it.
// With `borders`, the mean is followed by the probability of each bucket instead.
struct Task {
  enum class Kind : uint32_t { classification = 0, regression = 1 };  // the values are stored

  static constexpr std::array<double, 19> kLevels = {0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2,
                                                     0.3,   0.4,   0.5,  0.6,   0.7,  0.8, 0.9,
                                                     0.95,  0.975, 0.99, 0.995, 0.999};

  void fields(auto& record) {
    record(kind, classes, centre, scale, lowest, highest, has_quantiles);
    if (record.version() >= 3)
      record(even_quantiles, mean_unit, quantile_unit, exposure, random_walk);
    if (record.version() >= 4) record(borders);
  }
  void validate() const;

  bool is_regression() const { return kind == Kind::regression; }
  size_t width() const;  // scores a row

  void probabilities(const float* scores, float* out) const;
  double mean(const float* scores) const { return to_target(scores[0], mean_unit); }
  std::vector<double> quantile_levels() const;
  // They never cross. A level beyond those that the model gives is refused.
  void quantiles(const float* scores, std::span<const double> levels, double* out) const;
  // Widens the quantile scores of a row that lies outside the times of the training rows.
  void widen_forecast(const double* features, float* scores) const;
  // Turns answers for one unit of exposure into those for each row's own. `answers` has a mean and
  // the quantiles at `levels` for each row, and stays as it is if this throws.
  void apply_exposures(std::span<const double> exposures, std::span<const double> levels,
                       double* answers) const;

  Kind kind = Kind::classification;
  std::vector<std::string> classes = {};
  double centre = 0, scale = 1;
  double lowest = -INFINITY, highest = INFINITY;  // no answer lies outside
  bool has_quantiles = true;
  // 0: the quantiles are at kLevels. Otherwise there are this many at even steps, sorted, and
  // the tails beyond them are exponential.
  uint32_t even_quantiles = 0;
  double mean_unit = 0, quantile_unit = 0;  // 0 for none
  Exposure exposure = {};                   // if it has one, the target is a rate
  std::optional<RandomWalk> random_walk = {};
  std::vector<float> borders = {};  // ascending, as scores: see quantiles.h

 private:
  double to_target(double score, double unit) const;
};

}  // namespace pfnrt
