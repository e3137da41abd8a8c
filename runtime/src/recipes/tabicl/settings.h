// The recipe's own options, which come as text. The defaults are those of the authors' package.
#pragma once

#include "recipes/recipe.h"

namespace pfnrt::tabicl {

enum class Orders { latin, shift, random, none };

struct Settings {
  explicit Settings(const Options& options);

  std::vector<uint32_t> transforms = {0, 1};  // values of Member::alternate: none, and power
  Orders column_orders = Orders::latin, class_orders = Orders::shift;
  double outlier_threshold = 4, temperature = 0.9;
  bool averages_probabilities = false;
};

}  // namespace pfnrt::tabicl
