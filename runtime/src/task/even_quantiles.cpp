#include "task/even_quantiles.h"

#include <algorithm>
#include <cmath>

namespace pfnrt {
namespace {

constexpr size_t kTailQuantiles = 20;
constexpr double kLeastTailScale = 0.01, kMostTailScale = 100;

// The least-squares slope of the outer quantiles on the logarithm of the share beyond each.
double tail_scale(auto outermost_first, size_t size) {
  const size_t count = std::min(kTailQuantiles, size / 4);
  if (count < 2) return kLeastTailScale;
  double mean_log = 0, products = 0, squares = 0;
  for (size_t k = 0; k < count; ++k) mean_log += std::log(double(k + 1)) / double(count);
  for (size_t k = 0; k < count; ++k) {
    const double centred = std::log(double(k + 1)) - mean_log;
    products += centred * outermost_first[ptrdiff_t(k)];
    squares += centred * centred;
  }
  return std::clamp(std::abs(products / squares), kLeastTailScale, kMostTailScale);
}

}  // namespace

double even_quantile(std::span<const float> sorted, double level) {
  const size_t size = sorted.size();
  const double steps = double(size + 1), place = level * steps - 1;
  const auto depth = [&](double share) {
    return -std::log(std::max(share, kLeastTailShare) * steps);
  };
  if (place < 0) return sorted.front() - tail_scale(sorted.begin(), size) * depth(level);
  if (place >= double(size - 1))
    return sorted.back() + tail_scale(sorted.rbegin(), size) * depth(1 - level);
  const auto below = size_t(place);
  return std::lerp(double(sorted[below]), double(sorted[below + 1]), place - double(below));
}

}  // namespace pfnrt
