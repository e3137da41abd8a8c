// A distribution that is given by many quantiles at even steps, as TabICL reads it.
#pragma once

#include <span>

namespace pfnrt {

constexpr double kLeastTailShare = 1e-6;  // of the rows beyond a quantile

// sorted[k] is the quantile at (k + 1) / (size + 1). Others are interpolated, and those beyond the
// outermost follow an exponential tail.
double even_quantile(std::span<const float> sorted, double level);

}  // namespace pfnrt
