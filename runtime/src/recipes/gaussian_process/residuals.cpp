#include "recipes/gaussian_process/residuals.h"

#include <numeric>
#include <set>

namespace pfnrt {
namespace {

constexpr float kLeastSpread = 5e-7f;  // about the rounding of a standardised target
// Errors on new rows exceed held-out ones by the share (1 + kOverfit × features / rows) / rows.
// Features beyond kMostFeaturesARow add no more.
constexpr double kOverfit = 8, kMostFeaturesARow = 2;
// Among many features, some fit a few rows by chance. So no spread is less than this ×
// (features / rows)² / rows.
constexpr double kChanceSpread = 0.5;

}  // namespace

Residuals::Residuals(std::span<const Estimate> held_out, const Targets& targets) {
  learn_spreads(held_out, targets);
  learn_shape(held_out, targets);
}

Residuals::Residuals(RecordReader& record) {
  fields(record);
  require(!knots_.empty() && knots_.size() == spreads_.size(), "its residuals are wrong");
}

// Each knot stands for an equal run of rows, and is pulled towards the whole table by a few more.
void Residuals::learn_spreads(std::span<const Estimate> held_out, const Targets& targets) {
  std::vector<uint32_t> order(held_out.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t row) { return held_out[row].value; });
  constexpr double kPriorRows = 4;
  const size_t n = order.size(), knots = std::max<size_t>(1, size_t(std::sqrt(double(n)) / 3));
  const auto error = [&](size_t row) {
    return std::abs(targets.values[row] - held_out[row].value);
  };
  double overall = 0;
  for (const uint32_t row : order) overall += targets.weights[row] * error(row) / double(n);
  for (size_t knot = 0; knot < knots; ++knot) {
    const size_t first = n * knot / knots, end = n * (knot + 1) / knots;
    double errors = kPriorRows * overall, weight = kPriorRows;
    for (const uint32_t row : std::span(order).subspan(first, end - first)) {
      errors += targets.weights[row] * error(row);
      weight += targets.weights[row];
    }
    knots_.push_back(held_out[order[(first + end) / 2]].value);
    spreads_.push_back(float(errors / weight) + kLeastSpread);
  }
}

// A little of a logistic distribution is mixed in: it parts equal quantiles, and gives tails to a
// table too short to show them.
void Residuals::learn_shape(std::span<const Estimate> held_out, const Targets& targets) {
  std::vector<std::pair<float, float>> errors;  // and weights
  for (size_t i = 0; i < held_out.size(); ++i) {
    const float value = held_out[i].value;
    errors.emplace_back((targets.values[i] - value) / spread(value), targets.weights[i]);
  }
  std::ranges::sort(errors);
  const double total = std::accumulate(targets.weights.begin(), targets.weights.end(), 0.0);
  const auto n = double(errors.size());
  const auto logistic = [](double level) { return 0.72 * std::log(level / (1 - level)); };
  const double outermost = 1 / (n + 1), logistic_share = 0.02 + 8 / (n + 9);
  size_t place = 0;
  double below = errors[0].second;
  for (size_t l = 0; l < kLevelCount; ++l) {
    const double level = Task::kLevels[l];
    const double seen_level = std::min(std::max(level, outermost), 1 - outermost);
    while (below < level * total && place + 1 < errors.size()) below += errors[++place].second;
    const double seen = errors[place].first + logistic(level) - logistic(seen_level);
    shape[l] = float(std::lerp(seen, logistic(level), logistic_share));
  }
}

void Residuals::allow_for_tuning(const Targets& targets, size_t features) {
  const auto& weights = targets.weights;
  const auto n = double(weights.size());
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  const auto groups = double(std::set(targets.groups.begin(), targets.groups.end()).size());
  const double rows = std::min(n * n / squares, groups);  // that are as good as independent
  const double features_a_row = std::min(double(features) / rows, kMostFeaturesARow);
  const auto growth = float(1 + (1 + kOverfit * features_a_row) / rows);
  const float median = shape[kLevelCount / 2];
  for (float& quantile : shape) quantile = median + growth * (quantile - median);
  const auto least = float(kChanceSpread * features_a_row * features_a_row / rows);
  for (float& spread : spreads_) spread = std::max(spread, least);
}

float Residuals::spread(float value) const {
  size_t above = 0;
  while (above < knots_.size() && knots_[above] < value) ++above;
  if (above == 0) return spreads_.front();
  if (above == knots_.size()) return spreads_.back();
  const float along = (value - knots_[above - 1]) / (knots_[above] - knots_[above - 1]);
  return spreads_[above - 1] + along * (spreads_[above] - spreads_[above - 1]);
}

}  // namespace pfnrt
