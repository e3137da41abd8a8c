// How far served rows lie from a summary, beyond what chance explains.
//
// Two shares p and q are 2 |asin √p − asin √q| apart (Cohen's h). On that scale, chance has the
// standard error √(1/n + 1/m) for samples of n and m rows, whatever the shares. A distance is the
// largest h among the shares compared, less enough standard errors for all of a fit's comparisons.
#pragma once

#include "drift/summary.h"

namespace pfnrt {

// Compares the shares of gaps, of unseen levels, of each level, and of the values below each cut.
// Dates are expected to get later, so only earlier ones count.
double column_distance(const Summary& summary, const ColumnSummary& column, bool is_date,
                       const PlaceCounts& served);

// Compares the mean of one scaled answer. It varies less than a share does, so h is enlarged to be
// about the difference in standard deviations, as it is for a share.
double answer_distance(const Summary& summary, size_t output, double sum, uint64_t rows);

}  // namespace pfnrt
