#include "recipes/column_transform.h"

#include <cmath>

namespace pfnrt {
namespace {

// (e^x - 1) / x and its derivative.
struct Growth {
  explicit Growth(double x) {
    if (std::abs(x) < 1e-2) {
      ratio = 1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x / 120)));
      slope = 1.0 / 2 + x * (1.0 / 3 + x * (1.0 / 8 + x / 30));
    } else {
      const double power = std::exp(std::min(x, 300.0));
      ratio = (power - 1) / x;
      slope = (power - ratio) / x;
    }
  }

  double ratio, slope;
};

// With s = sign(z)·log1p|z|, the transform is s·ratio(s·(lambda - 2·[z < 0])).
Growth growth_at(double signed_log, double lambda) {
  return Growth(signed_log * (signed_log < 0 ? lambda - 2 : lambda));
}

double signed_log1p(double value) { return std::copysign(std::log1p(std::abs(value)), value); }

// The derivative of the mean log-likelihood. It falls as lambda grows.
double likelihood_slope(std::span<const double> logs, double lambda) {
  double sum = 0, squares = 0, slopes = 0, products = 0, log_sum = 0;
  for (const double s : logs) {
    const Growth growth = growth_at(s, lambda);
    const double y = s * growth.ratio, slope = s * s * growth.slope;
    sum += y;
    squares += y * y;
    slopes += slope;
    products += y * slope;
    log_sum += s;
  }
  const auto n = double(logs.size());
  return log_sum / n - (products - sum * slopes / n) / (squares - sum * sum / n);
}

double yeo_johnson(double value, double lambda) {
  const double s = signed_log1p(value);
  return s * growth_at(s, lambda).ratio;
}

// The lambda of greatest likelihood. NaN is left out.
double fit_yeo_johnson(std::span<const double> values, LambdaBounds bounds) {
  std::vector<double> logs;
  double largest = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    logs.push_back(signed_log1p(value));
    largest = std::max(largest, std::abs(value));
  }
  if (largest < 1e-12) return 1;
  const double range = std::log1p(20 * largest);
  const double lowest = std::max(2 - bounds.highest / range, bounds.lowest / range);
  const double highest = std::min(2 - bounds.lowest / range, bounds.highest / range);

  // Walk uphill from the identity until the slope changes sign, then close in by the Illinois rule.
  double a = 1, slope_a = likelihood_slope(logs, a);
  if (!std::isfinite(slope_a) || slope_a == 0) return 1;
  double b = a, slope_b = slope_a;
  for (double step = std::copysign(1.0, slope_a); slope_a * slope_b > 0; step *= 3) {
    if (b == lowest || b == highest) return b;
    a = b;
    slope_a = slope_b;
    b = std::clamp(a + step, lowest, highest);
    slope_b = likelihood_slope(logs, b);
  }
  for (int i = 0; i < 100 && std::abs(b - a) > 1e-8 && std::abs(slope_b) > 1e-11; ++i) {
    const double next = b - slope_b * (b - a) / (slope_b - slope_a);
    const double slope = likelihood_slope(logs, next);
    if (slope * slope_b < 0) {
      a = b;
      slope_a = slope_b;
    } else {
      slope_a /= 2;
    }
    b = next;
    slope_b = slope;
  }
  return b;
}

}  // namespace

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

ColumnTransforms::ColumnTransforms(const std::vector<double>& scores,
                                   std::span<const Member> members,
                                   const ColumnTransform::Settings& alternate) {
  const ColumnTransform::Settings plain{
      {}, alternate.outlier_deviations, alternate.least_deviation};
  for (const Member& member : members)
    if (!serves(member))
      of_[member.alternate].emplace(scores, member.alternate ? alternate : plain);
}

}  // namespace pfnrt
