#include "recipes/statistics.h"

#include <cmath>
#include <limits>

namespace pfnrt {

Moments::Moments(std::span<const double> values) {
  double largest = 0, origin = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    if (count++ == 0) origin = value;
    largest = std::max(largest, std::abs(value));
  }
  if (largest < std::numeric_limits<double>::min()) return;
  // A power of two scales exactly, and the origin keeps the digits of a column with a large offset.
  const double unit = std::exp2(std::logb(largest)), scale = 1 / unit;
  double sum = 0, squares = 0;
  for (const double value : values)
    if (std::isfinite(value)) sum += value * scale - origin * scale;
  const double centre = origin * scale + sum / double(count);
  for (const double value : values)
    if (std::isfinite(value)) squares += (value * scale - centre) * (value * scale - centre);
  mean = centre * unit;
  if (count > 1)
    deviation =
        std::min(std::sqrt(squares / double(count - 1)) * unit, std::numeric_limits<double>::max());
}

Ranks::Ranks(std::span<const double> values) : sorted_(values.begin(), values.end()) {
  std::erase_if(sorted_, [](double value) { return std::isnan(value); });
  std::sort(sorted_.begin(), sorted_.end());
}

double Ranks::operator()(double value) const {
  if (std::isnan(value) || sorted_.empty()) return 0;
  // Two binary searches in step, with no branch for the CPU to mispredict.
  size_t below = 0, up_to = 0;
  for (size_t left = sorted_.size(); left > 1; left -= left / 2) {
    below += (sorted_[below + left / 2 - 1] < value) * (left / 2);
    up_to += (sorted_[up_to + left / 2 - 1] <= value) * (left / 2);
  }
  const size_t places = below + (sorted_[below] < value) + up_to + (sorted_[up_to] <= value);
  return (double(places) / double(2 * sorted_.size()) - 0.5) * std::sqrt(12.0);
}

bool varies(std::span<const double> values) {
  double first = NAN;
  for (const double value : values) {
    if (std::isnan(first)) first = value;
    if (value < first || value > first) return true;
  }
  return false;
}

double between_class_share(std::span<const double> values, std::span<const uint32_t> labels,
                           size_t classes) {
  std::vector<double> sums(classes), counts(classes);
  double total = 0, between = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    sums[labels[i]] += values[i];
    counts[labels[i]] += 1;
    total += values[i] * values[i];
  }
  for (size_t c = 0; c < classes; ++c) between += sums[c] * sums[c] / std::max(counts[c], 1.0);
  return between / std::max(total, 1e-12);
}

}  // namespace pfnrt
