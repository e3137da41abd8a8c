// Tunes a covariance by the marginal likelihood of the targets.
#pragma once

#include "recipes/gaussian_process/ascent.h"
#include "recipes/gaussian_process/covariance.h"

namespace pfnrt {

class Tuning {
 public:
  // A first guess, from each feature's `relevance` in a table of so many rows.
  Tuning(cpu::Format distance, std::span<const float> relevance, size_t rows);

  // Each step of gradient ascent reads a few hundred of the `rows`.
  void learn(const Observations& data, std::span<const uint32_t> rows, size_t steps);
  // For a process of so many rows.
  Covariance covariance(size_t rows) const;

 private:
  bool is_absolute() const { return distance_ == cpu::Format::absolute_distance; }

  cpu::Format distance_;
  FeatureWeights distances_, trends_;
  LogParameter detail_ = {0.03, 3}, noise_ = {0.1, 4};
};

}  // namespace pfnrt
