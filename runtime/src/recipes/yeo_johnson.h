// The Yeo-Johnson power transform.
#pragma once

#include <span>

namespace pfnrt {

double yeo_johnson(double value, double lambda);

// The lambda of greatest likelihood, within the bounds that SciPy sets for float32 data: the
// published model's users get those, and one real column in twenty reaches them. NaN is left out.
double fit_yeo_johnson(std::span<const double> values);

}  // namespace pfnrt
