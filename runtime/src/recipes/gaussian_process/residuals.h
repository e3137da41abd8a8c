// The distribution of the stack's held-out errors: one shape, and a spread that follows the size
// of the estimate. It is the answer that the network starts from.
#pragma once

#include "recipes/gaussian_process/stack.h"
#include "task/task.h"

namespace pfnrt {

constexpr size_t kLevelCount = Task::kLevels.size();

class Residuals {
 public:
  Residuals(std::span<const Estimate> held_out, const Targets& targets);
  explicit Residuals(RecordReader& record);
  void fields(auto& record) { record(shape, knots_, spreads_); }

  // Widens the shape, since the stack was tuned on the rows whose errors these are.
  void allow_for_tuning(const Targets& targets, size_t features);

  // The mean absolute error of estimates of about this value; above zero.
  float spread(float value) const;

  // The quantiles of error / spread at Task::kLevels. They rise strictly.
  std::array<float, kLevelCount> shape;

 private:
  void learn_spreads(std::span<const Estimate> held_out, const Targets& targets);
  void learn_shape(std::span<const Estimate> held_out, const Targets& targets);

  std::vector<float> knots_, spreads_;  // rising estimates, and the spread at each
};

}  // namespace pfnrt
