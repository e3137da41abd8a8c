// Which of a sample's rows the network attends to. The experts learn from all of them.
#pragma once

#include <numeric>

#include "recipes/recipe.h"

namespace pfnrt {

// min(rows, most) rows, at even steps of weight through each class from its worst fit to its best.
// So they show how far the experts can be trusted better than a random draw would. A heavy row may
// come more than once. A regression gives its held-out estimates as `fits`.
inline std::vector<uint32_t> choose_attended(const Sample& sample, std::span<const float> fits,
                                             size_t most) {
  std::vector<uint32_t> order(fits.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() <= most && sample.weights.empty()) return order;
  const auto place = [&](uint32_t i) {
    return std::pair(sample.labels.empty() ? 0 : sample.labels[i],
                     std::isnan(fits[i]) ? 0 : fits[i]);
  };
  std::ranges::stable_sort(order, std::less(), place);
  std::vector<double> passed;
  double total = 0;
  for (const uint32_t i : order)
    passed.push_back(total += sample.weights.empty() ? 1 : sample.weights[i]);

  std::vector<uint32_t> chosen(std::min(order.size(), most));
  for (size_t k = 0; k < chosen.size(); ++k) {
    const double mark = (double(k) + 0.5) / double(chosen.size()) * total;
    chosen[k] = order[std::lower_bound(passed.begin(), passed.end() - 1, mark) - passed.begin()];
  }
  return chosen;
}

}  // namespace pfnrt
