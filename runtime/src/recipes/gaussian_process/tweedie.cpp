#include "recipes/gaussian_process/tweedie.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace pfnrt {
namespace {

constexpr double kDeepestStep = 2;      // from a guess, to the target of a zero
constexpr size_t kRowsAnOutlier = 500;  // so many errors are cut back to the next largest
constexpr double kLeastWeight = 1e-4;
constexpr float kFurthestLog = 40;
constexpr size_t kNewtonSteps = 8;
constexpr double kSlopeSpread = 0.25, kSteepest = 3;  // of a slope, over the one that is expected
constexpr float kKnees[] = {0.003f, 0.03f, 0.1f, 0.3f, 1.0f};  // of the mean amount
constexpr float kLeastKnee = 0.03f;                            // of the lowest positive amount
constexpr float kBends[] = {-1, -2, -3}, kSteepenings[] = {0.5f, 1.5f};
constexpr double kChanceGain = 2;     // of log-likelihood
constexpr float kBelowLowest = 0.3f;  // of the lowest amount: no expert's output counts as less

float flattened_log(const LogMean& link, float output) {
  if (link.knee == 0) return output + link.steepening * std::min(output - link.bend, 0.0f);
  const float amount = std::max(output, link.lowest_amount);
  return std::log((amount + std::sqrt(amount * amount + link.knee * link.knee)) / 2);
}

std::vector<float> all_at(const LogMean& link, std::span<const float> outputs) {
  std::vector<float> log_means(outputs.size());
  std::ranges::transform(outputs, log_means.begin(), [&](float x) { return link.at(x); });
  return log_means;
}

// Weighted least squares, with a normal prior on the slope.
void refit_line(LogMean& link, std::span<const float> outputs, const Tweedie::Quadratic& data) {
  double total = 1e-30, xs = 0, ys = 0, xxs = 0, xys = 0, yys = 0, rows = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::isnan(outputs[i])) continue;
    const double x = flattened_log(link, outputs[i]), y = data.targets[i], w = data.weights[i];
    total += w, xs += w * x, ys += w * y, rows += 1;
    xxs += w * x * x, xys += w * x * y, yys += w * y * y;
  }
  xxs -= xs * xs / total, xys -= xs * ys / total, yys -= ys * ys / total;
  const double expected = std::sqrt(1 + link.knee * link.knee), spread = kSlopeSpread * expected;
  const double noise =
      std::max(yys - link.slope * (2 * xys - link.slope * xxs), 1e-12) / (rows + 1);
  const double prior = noise / (spread * spread);
  const double slope = (xys + prior * expected) / (std::max(xxs, 0.0) + prior);
  link.slope = float(std::clamp(slope, 0.0, kSteepest * expected));
  link.intercept = float((ys - link.slope * xs) / total);
}

LogMean fit_line(LogMean link, const Tweedie& data, std::span<const float> outputs) {
  for (size_t step = 0; step < kNewtonSteps; ++step)
    refit_line(link, outputs, data.secant_step(all_at(link, outputs)));
  return link;
}

std::vector<float> evened(std::span<const double> weights) {
  const double mean = std::reduce(weights.begin(), weights.end()) / double(weights.size());
  std::vector<float> shares;
  for (const double weight : weights)
    shares.push_back(float(std::max(weight / mean, kLeastWeight)));
  return shares;
}

}  // namespace

Tweedie::Quadratic Tweedie::scoring_step(std::span<const float> log_means) const {
  const size_t n = amounts.size();
  std::vector<double> curvatures(n), errors(n);
  for (size_t i = 0; i < n; ++i)
    curvatures[i] = weights[i] * std::exp((2.0 - power) * log_means[i]);
  Quadratic step{.weights = evened(curvatures)};
  for (size_t i = 0; i < n; ++i)
    errors[i] = (amounts[i] * std::exp(-double(log_means[i])) - 1) * std::sqrt(step.weights[i]);
  std::vector<double> falling = errors;
  const auto limit = falling.begin() + ptrdiff_t(std::min(1 + n / kRowsAnOutlier, n - 1));
  std::ranges::nth_element(falling, limit, std::greater());
  const double largest = std::max(*limit, 1.0);
  for (size_t i = 0; i < n; ++i)
    step.targets.push_back(log_means[i] +
                           float(std::min(errors[i], largest) / std::sqrt(step.weights[i])));
  return step;
}

Tweedie::Quadratic Tweedie::secant_step(std::span<const float> log_means) const {
  std::vector<float> targets;
  std::vector<double> curvatures;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const double guess = std::isnan(log_means[i]) ? 0 : log_means[i];
    const double ratio = amounts[i] * std::exp(-guess);
    const double step = std::max(std::log(ratio), -kDeepestStep);
    const double secant = std::abs(step) < 1e-6 ? 1 : (ratio - 1) / step;
    targets.push_back(float(guess + step));
    curvatures.push_back(weights[i] * std::exp((2 - power) * guess) * secant);
  }
  return {targets, evened(curvatures)};
}

double Tweedie::loss(std::span<const float> log_means) const {
  const auto integral = [](double log_mean, double exponent) {
    return exponent == 0 ? log_mean : std::exp(exponent * log_mean) / exponent;
  };
  double total = 0;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const double guess = std::isnan(log_means[i]) ? 0 : log_means[i];
    total += weights[i] * (integral(guess, 2 - power) - amounts[i] * integral(guess, 1 - power));
  }
  return total;
}

double Tweedie::dispersion(std::span<const float> log_means) const {
  double total = 0;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const double mean = std::exp(double(log_means[i]));
    total += weights[i] * (amounts[i] - mean) * (amounts[i] - mean) / std::pow(mean, power);
  }
  return total / double(amounts.size());
}

LogMean LogMean::of_logarithms(const Tweedie& data, std::span<const float> held_out) {
  return fit_line({}, data, held_out);
}

LogMean LogMean::of_amounts(const Tweedie& data, std::span<const float> held_out) {
  const float lowest = kBelowLowest * std::ranges::min(data.amounts);
  std::vector<std::pair<double, LogMean>> tried;
  float least = kKnees[0];
  for (const float amount : data.amounts)
    if (amount > 0) least = std::min(least, kLeastKnee * amount);
  for (float knee : kKnees) {
    if (knee == kKnees[0]) knee = least;
    const LogMean link = fit_line({knee, lowest}, data, held_out);
    tried.emplace_back(data.loss(all_at(link, held_out)), link);
  }
  return std::ranges::min(tried, {}, &std::pair<double, LogMean>::first).second;
}

LogMean LogMean::with_bend(const Tweedie& data, std::span<const float> held_out) {
  LogMean best = of_logarithms(data, held_out);
  if (std::ranges::min(data.amounts) > 0) return best;
  const std::vector<float> straight = all_at(best, held_out);
  double least = data.loss(straight) - kChanceGain * data.dispersion(straight);
  for (const float bend : kBends) {
    for (const float steepening : kSteepenings) {
      const LogMean link = fit_line({.bend = bend, .steepening = steepening}, data, held_out);
      const double loss = data.loss(all_at(link, held_out));
      if (loss < least) std::tie(least, best) = std::pair(loss, link);
    }
  }
  return best;
}

float LogMean::at(float output) const {
  return std::clamp(intercept + slope * flattened_log(*this, output), -kFurthestLog, kFurthestLog);
}

}  // namespace pfnrt
