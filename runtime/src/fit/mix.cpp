#include "fit/mix.h"

#include <algorithm>

#include "size_limits.h"

namespace pfnrt {

void Mix::apply(const float* network, const float* part, float* scores) const {
  for (size_t i = 0; i < offsets.size(); ++i) {
    scores[i] = offsets[i];
    if (network) scores[i] += network_share * network[i];
    if (part) scores[i] += part_share * part[i];
  }
  if (large_shift != 0) scores[0] += large_shift / (1 + std::exp(large_score - scores[0]));
}

// The share is squared, since other features make up for much of one that is missing.
void Mix::allow_for_gaps(const Task& task, const double* features, float* scores) const {
  float lost = 0;
  for (size_t slot = 0; slot < reliance.size(); ++slot)
    if (std::isnan(features[slot])) lost += reliance[slot];
  if (lost == 0) return;
  const float doubt = std::min(lost * lost, 1.0f);
  if (task.is_regression()) {
    for (size_t i = 0; i < prior.size(); ++i) scores[i] = std::lerp(scores[i], prior[i], doubt);
    return;
  }
  float found[kClassLimit], usual[kClassLimit];
  task.probabilities(scores, found);
  task.probabilities(prior.data(), usual);
  for (size_t c = 0; c < prior.size(); ++c)
    scores[c] = std::log(std::max(std::lerp(found[c], usual[c], doubt), 1e-37f));
}

}  // namespace pfnrt
