// A coarse picture of the training rows, one column at a time, and of the fit's answers for them.
#pragma once

#include <array>

#include "schema/table.h"

namespace pfnrt {

// Each cell of a column falls in one place: a bin of values, or one of the two after those.
constexpr size_t kBins = 16, kGapPlace = kBins, kUnseenPlace = kBins + 1, kPlaces = kBins + 2;

using PlaceCounts = std::array<uint64_t, kPlaces>;

struct ColumnSummary {
  // Adds each of `rows` cells to its place.
  void count(const double* cells, size_t rows, size_t stride, PlaceCounts& places) const;
  bool is_category() const { return !level_bins.empty(); }
  void fields(auto& record) { record(column, cuts, level_bins, counts); }

  uint32_t column = 0;
  // A value with i cuts below it is in bin i. The first and the last enclose the training values.
  std::vector<double> cuts = {};
  std::vector<uint8_t> level_bins = {};  // of categories: the rarer ones share the last bin
  // Training rows by place. At kUnseenPlace stand also those whose level occurs once or is not in
  // the schema, since about as many new rows will have a level that the schema lacks.
  std::array<uint32_t, kPlaces> counts = {};
};

// Only means are kept. A fit answers its own rows more sharply than new ones, but no higher.
struct AnswerSummary {
  double scaled(double answer) const {
    return high > low ? std::clamp((answer - low) / (high - low), 0.0, 1.0) : 0;
  }
  void fields(auto& record) { record(rows, low, high, means, variances); }

  uint32_t rows = 0;         // that were answered
  double low = 0, high = 1;  // the answers that scale to 0 and 1
  // Of the scaled answers: each class's probability, or a regression's prediction.
  std::vector<double> means = {}, variances = {};
};

struct Summary {
  // `features` has a column for each of the schema's slots, and `answers` is rows × outputs.
  // The counts are of the `drawn` rows, among which a heavy one comes several times.
  static Summary of(const Schema& schema, const Table& features, std::span<const uint32_t> drawn,
                    size_t independent_rows, std::span<const double> answers, size_t outputs);
  void fields(auto& record) { record(rows, independent_rows, columns, answers); }
  void validate(const Schema& schema, size_t outputs) const;

  uint32_t rows = 0;
  uint32_t independent_rows = 0;            // fewer, with groups or uneven weights
  std::vector<ColumnSummary> columns = {};  // those in use
  AnswerSummary answers = {};
};

}  // namespace pfnrt
