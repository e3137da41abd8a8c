// Which columns a view uses.
#pragma once

#include "context/plan.h"
#include "random.h"

namespace pfnrt {

// Those with two different training values, less the ignored ones.
std::vector<uint32_t> varying_columns(const TrainingData& data, const Workers& workers);

// At most `limit` of the view's columns, going by each one's evidence of a link to the labels.
// Unless `wanted` is 0, exactly that many.
std::vector<uint32_t> choose_columns(const TrainingData& data, const View& view, size_t limit,
                                     size_t wanted, Random& random, const Workers& workers);

}  // namespace pfnrt
