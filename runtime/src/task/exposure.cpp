#include "task/exposure.h"

#include <cmath>

namespace pfnrt {
namespace {

constexpr double kMostEvents = 400;  // the distribution is then as good as normal
// As a power of two: from here on, the model's own quantiles have no weight.
constexpr double kFullStretch = 1;

// Each count above zero is spread evenly around itself, so that the quantile moves smoothly.
double poisson_quantile(double mean, double level) {
  double chance = std::exp(-mean), total = chance, count = 0;
  while (total < level && chance > 0) total += chance *= mean / ++count;
  return count > 0 && chance > 0 ? count + 0.5 - (total - level) / chance : count;
}

// Of a multiple of a Poisson count. It never falls as the mean rises, if the deviation goes as the
// mean to a power from a half to one, or if it is constant and the rate `has_both_signs`.
double scaled_quantile(double mean, double deviation, double level, bool has_both_signs) {
  const double events = has_both_signs ? kMostEvents : std::pow(mean / deviation, 2);
  if (events < kMostEvents) return mean * poisson_quantile(events, level) / events;
  const double surplus = poisson_quantile(kMostEvents, level) - kMostEvents;
  return mean + deviation * surplus / std::sqrt(kMostEvents);
}

}  // namespace

double Exposure::quantile(double exposure, double level, double mean, double usual_quantile) const {
  const double stretch = exposure > 0 ? std::pow(usual / exposure, power) : 1;
  if (dispersion == 0) return mean + stretch * (usual_quantile - mean);
  const bool has_both_signs = variance_power == 0;
  if (!has_both_signs) mean = std::max(mean, 1e-100);
  const double deviation = stretch * std::sqrt(dispersion * std::pow(mean, variance_power));
  const double scaled = scaled_quantile(mean, deviation, level, has_both_signs);
  const double weight = std::min(std::abs(std::log2(stretch)) / kFullStretch, 1.0);
  // By ratio, a low quantile stays zero if either one is, and the interval then holds the zeros.
  if (has_both_signs || level >= 0.5) return std::lerp(usual_quantile, scaled, weight);
  return std::pow(std::max(usual_quantile, 0.0), 1 - weight) * std::pow(scaled, weight);
}

}  // namespace pfnrt
