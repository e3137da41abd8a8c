#include "recipes/column_transform.h"

#include <cmath>

namespace pfnrt {

ColumnTransform::ColumnTransform(std::vector<double> scores, const Settings& settings) {
  const auto transformed = [&] {
    std::vector<double> values = scores;
    for (double& value : values) value = standardised(value);
    return values;
  };
  if (settings.power) {
    lambda_ = fit_yeo_johnson(scores, *settings.power);
    const Moments moments(transformed());
    mean_ = moments.mean;
    if (moments.deviation > 0) deviation_ = moments.population_deviation();
  }
  std::vector<double> inliers = transformed();
  for (int pass = 0; pass < 2; ++pass) {
    const Moments moments(inliers);
    const double reach =
        settings.outlier_deviations * std::max(moments.deviation, settings.least_deviation);
    low_ = moments.mean - reach;
    high_ = moments.mean + reach;
    std::erase_if(inliers, [this](double value) { return value < low_ || value > high_; });
  }
}

double ColumnTransform::standardised(double score) const {
  if (!lambda_) return score;
  return std::clamp((yeo_johnson(score, *lambda_) - mean_) / deviation_, -3e38, 3e38);
}

double ColumnTransform::operator()(double score) const {
  if (std::isnan(score)) return 0;
  double value = standardised(score);
  if (value < low_) value = std::max(value, low_ - std::log1p(std::abs(value)));
  if (value > high_) value = std::min(value, high_ + std::log1p(std::abs(value)));
  return value;
}

}  // namespace pfnrt
