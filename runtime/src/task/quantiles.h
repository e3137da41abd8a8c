// Quantiles of the distributions that TabICL and TabPFN give, read as their packages do.
#pragma once

#include <span>

namespace pfnrt {

constexpr double kLeastTailShare = 1e-6;  // of the rows beyond a quantile

// sorted[k] is the quantile at (k + 1) / (size + 1). Others are interpolated, and those beyond the
// outermost follow an exponential tail.
double even_quantile(std::span<const float> sorted, double level);

// A bucket is uniform between its two borders. But the outer two are half-normal from their inner
// border, with their width as the median.
double bucket_quantile(std::span<const float> borders, const float* probabilities, double level);

}  // namespace pfnrt
