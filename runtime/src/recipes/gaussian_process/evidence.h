// Chooses a covariance by the marginal likelihood of the targets.
#pragma once

#include "recipes/gaussian_process/covariance.h"

namespace pfnrt {

// A fixed number of gradient steps, each on at most a few hundred of `rows`. `relevance` is each
// feature's squared correlation with the target, roughly, and sets where its weight starts.
Covariance tune_covariance(cpu::Format distance, const Observations& data,
                           std::span<const uint32_t> rows, std::span<const float> relevance);

}  // namespace pfnrt
