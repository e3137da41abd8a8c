#include "drift/distance.h"

#include <numeric>

namespace pfnrt {
namespace {

constexpr double kSharesAColumn = 10, kChanceOfExcess = 0.01;
// A small sample may lack a rare class, whose answers would have brought most of the variance.
constexpr double kLeastVarianceRatio = 0.1;

// Anscombe's form, which keeps the standard error true at small counts.
double share_of(double count, double rows) {
  return (std::min(count, rows) + 0.375) / (rows + 0.75);
}

// cos(h / 2), so that the largest of many differences needs only one arc cosine.
double affinity(double p, double q) { return std::sqrt(p * q) + std::sqrt((1 - p) * (1 - q)); }

double difference(double affinity) { return 2 * std::acos(std::min(affinity, 1.0)); }

// How many standard errors chance may reach, among all of a fit's comparisons.
double errors_allowed(const Summary& summary) {
  const double comparisons = kSharesAColumn * double(summary.columns.size() + 1);
  return std::sqrt(2 * std::log(comparisons / kChanceOfExcess));
}

double standard_error(double served_rows, double training_rows) {
  return std::sqrt(1 / served_rows + 1 / training_rows);
}

// The least affinity among the shares of the rows that have a value.
double affinity_of_values(const ColumnSummary& column, bool is_date, const PlaceCounts& served,
                          double served_rows, double training_rows) {
  double least = 1;
  if (column.is_category()) {
    for (size_t bin = 0; bin < kBins; ++bin) {
      const uint64_t count = served[bin] + (bin == kBins - 1 ? served[kUnseenPlace] : 0);
      if (count == 0 && column.counts[bin] == 0) continue;
      least = std::min(least, affinity(share_of(double(count), served_rows),
                                       share_of(column.counts[bin], training_rows)));
    }
    const double unseen = share_of(double(served[kUnseenPlace]), served_rows);
    const double expected = share_of(column.counts[kUnseenPlace], training_rows);
    return unseen > expected ? std::min(least, affinity(unseen, expected)) : least;
  }
  double served_below = 0, training_below = 0;
  for (size_t cut = 0; cut < column.cuts.size(); ++cut) {
    const double p = share_of(served_below += double(served[cut]), served_rows);
    const double q = share_of(training_below += column.counts[cut], training_rows);
    if (!is_date || p > q) least = std::min(least, affinity(p, q));
  }
  return least;
}

}  // namespace

double column_distance(const Summary& summary, const ColumnSummary& column, bool is_date,
                       const PlaceCounts& served) {
  const double errors = errors_allowed(summary);
  const double independence = double(summary.independent_rows) / summary.rows;
  const auto beyond_chance = [&](double affinity, double served_rows, double training_rows) {
    if (served_rows == 0 || training_rows == 0) return 0.0;
    const double chance = errors * standard_error(served_rows, independence * training_rows);
    return std::max(0.0, difference(affinity) - chance);
  };
  const double rows = double(std::reduce(served.begin(), served.end()));
  const double gaps = double(served[kGapPlace]), training_gaps = column.counts[kGapPlace];
  const double of_gaps = affinity(share_of(gaps, rows), share_of(training_gaps, summary.rows));
  const double filled = rows - gaps, training_filled = summary.rows - training_gaps;
  const double of_values = affinity_of_values(column, is_date, served, filled, training_filled);
  return std::max(beyond_chance(of_gaps, rows, summary.rows),
                  beyond_chance(of_values, filled, training_filled));
}

double answer_distance(const Summary& summary, size_t output, double sum, uint64_t rows) {
  const AnswerSummary& answers = summary.answers;
  if (rows == 0 || answers.low == answers.high) return 0;
  const double expected = share_of(answers.means[output] * answers.rows, answers.rows);
  const double variance_ratio = answers.variances[output] / (expected * (1 - expected));
  const double apart = difference(affinity(share_of(sum, double(rows)), expected)) /
                       std::sqrt(std::max(variance_ratio, kLeastVarianceRatio));
  const double error =
      standard_error(double(rows), std::min(answers.rows, summary.independent_rows));
  return std::max(0.0, apart - errors_allowed(summary) * error);
}

}  // namespace pfnrt
