#include "recipes/tabpfn/power_target.h"

#include <numeric>
#include <utility>

#include "recipes/statistics.h"
#include "recipes/yeo_johnson.h"

namespace pfnrt::tabpfn {

void softmax(std::span<float> logits) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (float& logit : logits) total += logit = std::exp(logit - largest);
  for (float& logit : logits) logit *= float(1 / total);
}

PowerTarget::PowerTarget(std::span<const double> targets, std::span<const float> borders)
    : lambda_(fit_yeo_johnson(targets, kFloat64Lambdas)) {
  std::vector<double> transformed;
  for (const double target : targets) transformed.push_back(yeo_johnson(target, lambda_));
  const Moments moments(transformed);
  mean_ = moments.mean;
  if (moments.deviation > 0) deviation_ = moments.population_deviation();
  place_borders(borders);
}

PowerTarget::PowerTarget(RecordReader& record, std::span<const float> borders) {
  for (double* field : {&lambda_, &mean_, &deviation_}) *field = record.value<double>();
  place_borders(borders);
}

void PowerTarget::write(RecordWriter& record) const {
  for (const double field : {lambda_, mean_, deviation_}) record.value(field);
}

double PowerTarget::operator()(double target) const {
  return (yeo_johnson(target, lambda_) - mean_) / deviation_;
}

void PowerTarget::place_borders(std::span<const float> borders) {
  constexpr double kFarthest = 1000;  // deviations of the target, as in the package
  std::vector<double> inverses;
  for (const float border : borders) {
    const double inverse = inverse_yeo_johnson(border * deviation_ + mean_, lambda_);
    first_ += inverse < -kFarthest;
    end_ += inverse <= kFarthest;
    inverses.push_back(inverse);
  }
  require(first_ + 1 < end_, "its target's transform is wrong");
  --end_;  // from borders to buckets
  for (double& inverse : inverses) inverse = std::clamp(inverse, -kFarthest, kFarthest);
  for (size_t k = 1; k + 1 < borders.size(); ++k) places_.emplace_back(inverses, borders[k]);
}

void PowerTarget::to_probabilities(std::span<float> logits) const {
  thread_local std::vector<double> below;  // the probability below each bucket
  std::ranges::fill(logits.first(first_), -INFINITY);
  std::ranges::fill(logits.subspan(end_), -INFINITY);
  softmax(logits);
  below.assign(logits.size() + 1, 0);
  std::inclusive_scan(logits.begin(), logits.end(), below.begin() + 1, std::plus(), 0.0);
  double given = 0;
  for (size_t k = 0; k < places_.size(); ++k) {
    const auto [bucket, fraction] = places_[k];
    const double reached = std::lerp(below[bucket], below[bucket + 1], fraction);
    logits[k] = float(reached - std::exchange(given, reached));
  }
  logits.back() = float(below.back() - given);
}

}  // namespace pfnrt::tabpfn
