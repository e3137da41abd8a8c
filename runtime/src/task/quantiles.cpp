#include "task/quantiles.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

double bucket_quantile(std::span<const float> borders, const float* probabilities, double level) {
  const size_t last = borders.size() - 2;
  double rest = level * std::accumulate(probabilities, probabilities + last + 1, 0.0);
  size_t k = 0;
  while (k < last && rest >= probabilities[k]) rest -= probabilities[k++];
  const double fraction = rest / probabilities[k];
  if (k > 0 && k < last) return std::lerp(borders[k], borders[k + 1], fraction);

  constexpr double kHalved = 0.4769362762045;  // erfc of this is 1/2
  double widths = 0;                           // from the inner border, by bisection
  for (double step = 32; step > 1e-9; step /= 2)
    if (std::erfc((widths + step) * kHalved) > (k ? 1 - fraction : fraction)) widths += step;
  return std::lerp(borders[k], borders[k + 1], k ? widths : 1 - widths);
}

}  // namespace pfnrt
