// From a row's last vector to the network's outputs.
#pragma once

#include "engine/blocks/layers.h"

namespace pfnrt {

// What the outputs stand for. Their number comes from the model.
enum class HeadKind {
  set_by_recipe,   // the recipe fixes their number and their meaning
  class_logits,    // one for each class that the network tells apart
  even_quantiles,  // at the levels 1 / (outputs + 1), 2 / (outputs + 1), ...
  bucket_logits,   // one for each interval between the model's borders
};

namespace native {

// The last map is small and sensitive, so it stays in float32.
inline FeedForward feed_forward_head(const Weights& weights, size_t width, size_t hidden,
                                     size_t outputs) {
  return {Linear(weights / "head", width, hidden),
          Linear(weights.in_float32() / "readout", hidden, outputs)};
}

}  // namespace native
}  // namespace pfnrt
