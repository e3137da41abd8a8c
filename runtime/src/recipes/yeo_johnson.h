// The Yeo-Johnson power transform.
#pragma once

#include <span>

namespace pfnrt {

double yeo_johnson(double value, double lambda);

// SciPy keeps lambda · log1p(20 · the largest size) within these, by the data's type. One real
// column in twenty reaches those of float32.
struct LambdaBounds {
  double lowest, highest;
};
constexpr LambdaBounds kFloat32Lambdas{-35.697, 36.390}, kFloat64Lambdas{-336.176, 336.870};

// The lambda of greatest likelihood. NaN is left out.
double fit_yeo_johnson(std::span<const double> values, LambdaBounds bounds);

}  // namespace pfnrt
