// Which columns a view uses.
#pragma once

#include "context/plan.h"
#include "random.h"

namespace pfnrt {

// Those with two different training values, less the ignored ones.
std::vector<uint32_t> varying_columns(const TrainingData& data, const Workers& workers);

// Up to 100 of the view's columns stay as they are. Of more, it keeps at most `limit`, going by
// each one's evidence of a link to the labels.
std::vector<uint32_t> choose_columns(const TrainingData& data, const View& view, size_t limit,
                                     Random& random, const Workers& workers);

}  // namespace pfnrt
