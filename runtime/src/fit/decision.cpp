#include "fit/decision.h"

namespace pfnrt {

void Decision::validate(size_t classes) const {
  require(positive < std::max<size_t>(classes, 1), "its positive class does not exist");
  require(!threshold || (classes > 0 && *threshold >= 0 && *threshold <= 1),
          "its threshold is wrong");
}

uint32_t Decision::choose(std::span<const float> probabilities) const {
  // In float32, as NumPy and ONNX compare the probabilities that they are given.
  if (threshold && probabilities[positive] >= float(*threshold)) return positive;
  uint32_t best = threshold && positive == 0;
  for (uint32_t c = best + 1; c < probabilities.size(); ++c) {
    const bool is_ruled_out = threshold && c == positive;
    if (!is_ruled_out && probabilities[c] > probabilities[best]) best = c;
  }
  return best;
}

uint32_t rarest_class(std::span<const double> class_totals) {
  uint32_t rarest = 0;
  for (uint32_t c = 1; c < class_totals.size(); ++c)
    if (class_totals[c] <= class_totals[rarest]) rarest = c;
  return rarest;
}

}  // namespace pfnrt
