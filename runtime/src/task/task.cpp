#include "task/task.h"

#include <algorithm>

#include "size_limits.h"
#include "task/quantiles.h"

namespace pfnrt {

void Task::validate() const {
  require(kind <= Kind::regression, "its task is unknown");
  require(is_regression() ? classes.empty() : classes.size() >= 2, "its classes are wrong");
  require(std::isfinite(centre) && std::isfinite(scale) && scale >= 0 && lowest <= highest,
          "its target's scale is wrong");
  require(even_quantiles <= kNetworkSizeLimit, "it has too many quantiles");
  require(borders.empty() || (is_regression() && has_quantiles && borders.size() > 3),
          "its buckets are wrong");
  for (const double value : {mean_unit, quantile_unit, exposure.usual, exposure.power,
                             exposure.dispersion, exposure.variance_power})
    require(std::isfinite(value) && value >= 0, "its target's units are wrong");
  require(!random_walk || (is_regression() && width() == 1 + kLevels.size() && !even_quantiles &&
                           random_walk->first < random_walk->last &&
                           std::isfinite(random_walk->last - random_walk->first) &&
                           std::isfinite(random_walk->rate)),
          "its random walk is wrong");
}

size_t Task::width() const {
  if (!is_regression()) return classes.size();
  if (!has_quantiles) return 1;
  if (!borders.empty()) return borders.size();
  return 1 + (even_quantiles ? even_quantiles : kLevels.size());
}

std::vector<double> Task::quantile_levels() const {
  if (!even_quantiles) return {kLevels.begin(), kLevels.end()};
  std::vector<double> levels;
  for (size_t k = 1; k <= even_quantiles; ++k) levels.push_back(double(k) / (even_quantiles + 1));
  return levels;
}

void Task::probabilities(const float* scores, float* out) const {
  const size_t count = classes.size();
  const float largest = *std::max_element(scores, scores + count);
  double total = 0;
  for (size_t c = 0; c < count; ++c) total += out[c] = std::exp(scores[c] - largest);
  for (size_t c = 0; c < count; ++c) out[c] = float(out[c] / total);
}

double Task::to_target(double score, double unit) const {
  constexpr double kLargestExponent = 200;
  const double x = centre + scale * score;
  const double value =
      unit > 0 ? unit * std::sinh(std::clamp(x, -kLargestExponent, kLargestExponent)) : x;
  return std::clamp(value, lowest, highest);
}

void Task::quantiles(const float* scores, std::span<const double> levels, double* out) const {
  if (!borders.empty()) {
    for (const double level : levels)
      *out++ = to_target(bucket_quantile(borders, scores + 1, level), quantile_unit);
    return;
  }
  const double lowest_level = even_quantiles ? kLeastTailShare : kLevels.front();
  for (const double level : levels)
    if (std::min(level, 1 - level) < lowest_level * (1 - 1e-4))  // it may have been a float32
      fail("This model's quantiles reach from ", lowest_level, " to ", 1 - lowest_level,
           ", and so not to ", level);
  if (even_quantiles) {
    for (const double level : levels)
      *out++ = to_target(even_quantile({scores + 1, even_quantiles}, level), quantile_unit);
    return;
  }
  std::array<double, kLevels.size()> sorted;
  for (size_t k = 0; k < sorted.size(); ++k)
    sorted[k] = std::isnan(scores[1 + k]) ? 0 : scores[1 + k];
  std::ranges::sort(sorted);
  for (const double asked : levels) {
    const double level = std::clamp(asked, kLevels.front(), kLevels.back());
    const auto above =
        size_t(std::lower_bound(kLevels.begin() + 1, kLevels.end(), level) - kLevels.begin());
    const double along = (level - kLevels[above - 1]) / (kLevels[above] - kLevels[above - 1]);
    *out++ = to_target(std::lerp(sorted[above - 1], sorted[above], along), quantile_unit);
  }
}

void Task::widen_forecast(const double* features, float* scores) const {
  constexpr double kFurthest = 10;  // spans
  // Times the logit of a level, it is near a normal quantile, with longer tails.
  constexpr double kLogisticScale = 0.56;
  if (!random_walk) return;
  const auto [slot, first, last, rate] = *random_walk;
  float* const quantiles = scores + 1;
  const double time = features[slot];
  if (!(time < first || time > last)) return;
  const double spans = std::min(std::max(first - time, time - last) / (last - first), kFurthest);
  const double deviation = rate * std::sqrt(spans + spans * spans);
  const double median = quantiles[kLevels.size() / 2];
  for (size_t l = 0; l < kLevels.size(); ++l) {
    const double added = deviation * kLogisticScale * std::log(kLevels[l] / (1 - kLevels[l]));
    quantiles[l] = float(median + std::copysign(std::hypot(quantiles[l] - median, added), added));
  }
}

void Task::apply_exposures(std::span<const double> exposures, std::span<const double> levels,
                           double* answers) const {
  if (exposure.usual == 0) fail("This model was fitted without an exposure, so it takes none");
  for (size_t row = 0; row < exposures.size(); ++row)
    if (!(std::isfinite(exposures[row]) && exposures[row] >= 0))
      fail("The exposure is ", exposures[row], " in row ", row,
           " (counting from 0), but must be a finite number, and not negative");
  for (const double size : exposures) {
    const double mean = answers[0];
    *answers++ = size * mean;
    for (const double level : levels) {
      const double rate = exposure.quantile(size, level, mean, *answers);
      *answers++ = size * std::clamp(rate, lowest, highest);
    }
  }
}

}  // namespace pfnrt
