#include "task/buckets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pfnrt {
namespace {

constexpr double kHalfNormalMean = 1.1829454199577;  // in medians
constexpr double kErfcOfAHalf = 0.4769362762045;     // erfc of this is 1/2

// The fraction of an outer bucket's probability that lies beyond so many of its widths.
double beyond(double widths) { return std::erfc(widths * kErfcOfAHalf); }

double widths_leaving(double fraction) {
  double widths = 0;
  for (double step = 32; step > 1e-9; step /= 2)
    if (beyond(widths + step) > fraction) widths += step;
  return widths;
}

}  // namespace

double bucket_mean(std::span<const float> borders, const float* probabilities) {
  const size_t last = borders.size() - 2;
  double mean = probabilities[0] * std::lerp(borders[1], borders[0], kHalfNormalMean);
  for (size_t k = 1; k < last; ++k) mean += probabilities[k] * 0.5 * (borders[k] + borders[k + 1]);
  return mean + probabilities[last] * std::lerp(borders[last], borders[last + 1], kHalfNormalMean);
}

double bucket_quantile(std::span<const float> borders, const float* probabilities, double level) {
  const size_t last = borders.size() - 2;
  double rest = level * std::accumulate(probabilities, probabilities + last + 1, 0.0);
  size_t k = 0;
  while (k < last && rest >= probabilities[k]) rest -= probabilities[k++];
  const double fraction = rest / probabilities[k];
  if (k == 0) return std::lerp(borders[1], borders[0], widths_leaving(fraction));
  return std::lerp(borders[k], borders[k + 1], k < last ? fraction : widths_leaving(1 - fraction));
}

BucketPlace::BucketPlace(std::span<const double> borders, double value) {
  const auto inner = borders.subspan(1, borders.size() - 2);
  bucket = size_t(std::ranges::upper_bound(inner, value) - inner.begin());
  const double width = std::max(borders[bucket + 1] - borders[bucket], 1e-30);
  fraction = (value - borders[bucket]) / width;
  if (bucket == 0) fraction = beyond((inner.front() - value) / width);
  if (bucket == inner.size()) fraction = 1 - beyond(fraction);
}

}  // namespace pfnrt
