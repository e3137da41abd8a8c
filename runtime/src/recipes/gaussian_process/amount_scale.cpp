#include "recipes/gaussian_process/amount_scale.h"

namespace pfnrt {
namespace {

constexpr double kFlattestLine = 0.2, kSteepestLine = 2;  // so that the line can be undone
constexpr double kSlopePriorRows = 4;                     // for a slope of 1

}  // namespace

AmountScale::AmountScale(const Amounts& amounts, std::span<const Estimate> held_out,
                         const Targets& targets)
    : mean_unit_(float(amounts.mean_unit)), quantile_unit_(float(amounts.quantile_unit)) {
  std::vector<double> values, means;
  for (const float amount : targets.values) values.push_back(of_amount(amount));
  const Moments moments(values);
  centre_ = float(moments.mean);
  deviation_ = float(moments.deviation + 1e-6);

  for (const Estimate& estimate : held_out) means.push_back(of_amount(std::exp(estimate.value)));
  const double usual = Moments(means).mean;
  double products = kSlopePriorRows, squares = kSlopePriorRows;
  for (size_t i = 0; i < means.size(); ++i) {
    products += (means[i] - usual) * of_amount(targets.values[i]);
    squares += (means[i] - usual) * (means[i] - usual);
  }
  slope_ = float(std::clamp(products / squares, kFlattestLine, kSteepestLine));
  intercept_ = float(-slope_ * usual);
}

AmountScale::AmountScale(RecordReader& record) {
  fields(record);
  require(mean_unit_ > 0 && quantile_unit_ > 0 && deviation_ > 0 && slope_ > 0,
          "its amounts' scale is wrong");
}

float AmountScale::of_amount(double amount) const {
  return float((std::asinh(amount / quantile_unit_) - centre_) / deviation_);
}

float AmountScale::expected(float log_mean) const {
  return intercept_ + slope_ * of_amount(std::exp(double(log_mean)));
}

void AmountScale::convert(Estimate& estimate) const {
  const float mean = std::exp(estimate.value);
  estimate.disagreement *= slope_ * mean / std::hypot(mean, quantile_unit_) / deviation_;
  estimate.value = expected(estimate.value);
  for (size_t p = 0; p < kProcesses; ++p) estimate.parts[p] = expected(estimate.parts[p]);
}

float AmountScale::mean_score(float estimate) const {
  const double value = (double(estimate) - intercept_) / slope_;
  const double mean = quantile_unit_ * std::sinh(centre_ + deviation_ * value);
  return float(std::asinh(std::max(mean / mean_unit_, 1.0)));
}

float AmountScale::quantile_score(float quantile, float highest) const {
  const float beyond = deviation_ * std::max(quantile - highest, 0.0f);
  return centre_ + deviation_ * std::min(quantile, highest) + std::log1p(beyond);
}

}  // namespace pfnrt
