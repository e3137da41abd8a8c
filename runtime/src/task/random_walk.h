// How far a series may wander from its forecast outside the times that were seen.
#pragma once

#include <span>

#include "io/records.h"

namespace pfnrt {

struct RandomWalk {
  void fields(auto& record) { record(slot, first, last, rate); }

  // Adds its variance to that of a row's quantile scores, which are at the rising `levels`.
  void widen(const double* features, std::span<const double> levels, float* quantiles) const;

  uint32_t slot = 0;  // of the time
  double first = 0, last = 1;
  // At h times the span outside it, the deviation is rate · √(h + h²): a random walk's, and that
  // of an error in its slope.
  double rate = 0;
};

}  // namespace pfnrt
