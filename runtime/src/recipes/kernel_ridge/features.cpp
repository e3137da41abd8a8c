#include "recipes/kernel_ridge/features.h"

#include <limits>
#include <map>

namespace pfnrt {
namespace {

constexpr size_t kMaxFeatures = 512;
constexpr double kIndicatorScale = 1.3;

// An indicator needs two rows. A category with two levels has no wrong order, and stays a number.
std::vector<std::optional<double>> levels_to_use(const SampleColumn& column) {
  std::map<double, size_t> counts;
  size_t missing = 0;
  for (const double value : column.values) {
    if (std::isnan(value)) {
      ++missing;
    } else if (column.reader.level_count > 0) {
      ++counts[value];
    }
  }
  const bool expanded = counts.size() > 2;
  std::vector<std::optional<double>> levels;
  if (!expanded) levels.emplace_back();
  if (missing >= 2) levels.emplace_back(NAN);
  for (const auto& [level, count] : counts)
    if (expanded && count >= 2) levels.emplace_back(level);
  return levels;
}

}  // namespace

Feature::Feature(size_t index, std::span<const double> values, std::optional<double> level)
    : column(index),
      level_(level),
      ranks_(level ? values.first(0) : values),
      score_(Moments(level ? values.first(0) : values), std::numeric_limits<double>::min()) {
  if (level)
    share_ = double(std::ranges::count_if(values, [this](double v) { return matches(v); })) /
             double(values.size());
}

Feature::Feature(RecordReader& record)
    : level_(record.value<std::optional<double>>()),
      share_(record.value<double>()),
      ranks_(record),
      score_(record) {}

void Feature::apply(std::span<double> cells, Form form) const {
  if (level_) {
    double values[] = {-share_ * kIndicatorScale, (1 - share_) * kIndicatorScale};
    if (form == kScaled)  // so that both forms are equal once this one is softened
      for (double& value : values) value = 3 * std::sinh(value / 3);
    for (double& cell : cells) cell = values[matches(cell)];
  } else if (form != kScaled) {
    ranks_.apply(cells, form == kInterpolated);
  } else {
    for (double& cell : cells) cell = std::isnan(cell) ? 0 : score_(cell);
  }
}

std::vector<Feature> find_features(const Sample& sample, const Workers& workers) {
  std::vector<std::vector<Feature>> by_column(sample.columns.size());
  workers.for_each(by_column.size(), [&](size_t j) {
    const auto& values = sample.columns[j].values;
    if (!varies(values)) return;
    for (const auto& level : levels_to_use(sample.columns[j])) {
      Feature& feature = by_column[j].emplace_back(j, values, level);
      std::vector<double> ranked = values;
      feature.apply(ranked, kRanked);
      // Rounded, so that features that are equally relevant tie, and keep the columns' order.
      feature.relevance = float(between_class_share(ranked, sample.labels, sample.classes) + 1) - 1;
    }
  });
  std::vector<Feature> features;
  for (auto& found : by_column) std::ranges::move(found, std::back_inserter(features));
  std::ranges::stable_sort(features, std::greater(), &Feature::relevance);
  if (features.size() > kMaxFeatures)
    features.erase(features.begin() + kMaxFeatures, features.end());
  return features;
}

}  // namespace pfnrt
