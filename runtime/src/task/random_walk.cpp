#include "task/random_walk.h"

#include <cmath>

namespace pfnrt {
namespace {

constexpr double kFurthest = 10;  // spans
// Times the logit of a level, it is near a normal quantile, with longer tails.
constexpr double kLogisticScale = 0.56;

}  // namespace

void RandomWalk::widen(const double* features, std::span<const double> levels,
                       float* quantiles) const {
  const double time = features[slot];
  if (!(time < first || time > last)) return;
  const double spans = std::min(std::max(first - time, time - last) / (last - first), kFurthest);
  const double deviation = rate * std::sqrt(spans + spans * spans);
  const double median = quantiles[levels.size() / 2];
  for (size_t l = 0; l < levels.size(); ++l) {
    const double added = deviation * kLogisticScale * std::log(levels[l] / (1 - levels[l]));
    quantiles[l] = float(median + std::copysign(std::hypot(quantiles[l] - median, added), added));
  }
}

}  // namespace pfnrt
