// Which of a sample's rows the network attends to. The experts learn from all of them.
#pragma once

#include "recipes/recipe.h"

namespace pfnrt {

// min(rows, most) rows, at even steps of weight through each class from its worst fit to its best.
// So they show how far the experts can be trusted better than a random draw would. A heavy row may
// come more than once. A regression gives its held-out estimates as `fits`.
std::vector<uint32_t> choose_attended(const Sample& sample, std::span<const float> fits,
                                      size_t most);

}  // namespace pfnrt
