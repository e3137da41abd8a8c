#include "drift/summary.h"

#include <numeric>

#include "cpu/dispatch.h"
#include "random.h"

namespace pfnrt {
namespace {

static_assert(kBins == cpu::kCountedCuts);

constexpr size_t kMostSortedCells = 2048;
constexpr size_t kFewestRowsABin = 10, kFewestRowsATail = 5;
// Twice the most that a value moves, relative to itself, when it is stored as a float32.
constexpr double kFloat32Error = 0x1p-23;

// A cut is a round number, so that it gives away no row's own value.
double power_of_ten_below(double size) { return std::pow(10, std::floor(std::log10(size))); }

// An end of a range, moved outwards to a multiple of a step that is about `width`.
double rounded_end(double end, double width, double direction) {
  if (width == 0) return end;
  const double step = power_of_ten_below(width);
  const double rounded = direction * std::ceil(direction * end / step) * step;
  return std::isfinite(rounded) && direction * (rounded - end) > 0 ? rounded : end;
}

// The cut past one end. `inner` is the value several rows in from it: the further those rows are
// spread, the rounder the cut.
double outer_cut(double end, double inner, double median, double direction) {
  const double size = std::abs(end != median ? end - median : end);
  const double cut = rounded_end(end, std::max(std::abs(end - inner), size / 10), direction);
  return std::nextafter(cut + direction * kFloat32Error * std::abs(cut), direction * INFINITY);
}

// Within the middle half of the space between two values.
double cut_between(double below, double above) {
  const double middle = std::midpoint(below, above);
  const double step = power_of_ten_below(above / 2 - below / 2);
  const double cut = std::round(middle / step) * step;
  return below < cut && cut < above ? cut : middle;
}

// Each lies between two different values, as near to a quantile as ties allow.
std::vector<double> inner_cuts(const std::vector<double>& sorted) {
  const size_t bins = std::min(kBins - 2, sorted.size() / kFewestRowsABin);
  std::vector<double> cuts;
  for (size_t bin = 1; bin < bins; ++bin) {
    const auto quantile = sorted.begin() + ptrdiff_t(bin * sorted.size() / bins);
    const auto [first, end] = std::ranges::equal_range(sorted, *quantile);
    const bool goes_after =
        first == sorted.begin() || (end != sorted.end() && end - quantile < quantile - first);
    const auto above = goes_after ? end : first;
    if (above == sorted.end()) continue;
    // As a float32, a repeated value could cross a cut that is too near it, with all its rows.
    const bool is_near = *above - above[-1] < 2 * kFloat32Error * std::abs(*above);
    if (!is_near || end - first == 1) cuts.push_back(cut_between(above[-1], *above));
  }
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  return cuts;
}

// `tail_rows` at each end come from several sources.
std::vector<double> choose_cuts(std::vector<double> values, size_t tail_rows) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  const auto [lowest, highest] = std::ranges::minmax(values);
  if (values.size() > kMostSortedCells) {
    Random random;
    for (size_t i = 0; i < kMostSortedCells; ++i)
      std::swap(values[i], values[i + random() % (values.size() - i)]);
    values.resize(kMostSortedCells);
  }
  std::ranges::sort(values);
  const double median = values[values.size() / 2];
  const size_t last = values.size() - 1, inner = std::min(tail_rows - 1, last);
  std::vector<double> cuts = inner_cuts(values);
  cuts.insert(cuts.begin(), outer_cut(lowest, values[inner], median, -1));
  cuts.push_back(outer_cut(highest, values[last - inner], median, 1));
  return cuts;
}

// Returns each level's rows.
std::vector<uint32_t> choose_level_bins(const std::vector<double>& codes, size_t levels,
                                        ColumnSummary& summary) {
  std::vector<uint32_t> counts(levels), order(levels);
  for (const double code : codes)
    if (!std::isnan(code)) ++counts[size_t(code)];
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t level) { return counts[level]; });
  summary.level_bins.assign(levels, kBins - 1);
  for (size_t bin = 0; bin < std::min(levels, kBins - 1); ++bin)
    if (counts[order[bin]] >= kFewestRowsABin) summary.level_bins[order[bin]] = uint8_t(bin);
  return counts;
}

ColumnSummary summarise_column(const Schema& schema, const Table& features, uint32_t column,
                               std::span<const uint32_t> drawn, size_t tail_rows) {
  const ColumnReader read(schema, column);
  std::vector<double> values(features.rows);
  for (size_t i = 0; i < values.size(); ++i) values[i] = read(features, i);
  ColumnSummary summary{column};
  std::vector<uint32_t> level_rows;
  if (const size_t levels = schema.level_count(column)) {
    level_rows = choose_level_bins(values, levels, summary);
  } else {
    summary.cuts = choose_cuts(values, tail_rows);
  }
  std::vector<double> counted;
  PlaceCounts places = {};
  for (const uint32_t row : drawn) {
    const double value = values[row];
    if (is_unseen_category(features.at(row, column))) {
      ++places[kBins - 1];
      ++places[kUnseenPlace];
      continue;
    }
    counted.push_back(value);
    if (summary.is_category() && !std::isnan(value))
      places[kUnseenPlace] += level_rows[size_t(value)] == 1;
  }
  summary.count(counted.data(), counted.size(), 1, places);
  for (size_t place = 0; place < kPlaces; ++place) summary.counts[place] = uint32_t(places[place]);
  return summary;
}

AnswerSummary summarise_answers(std::span<const double> answers, size_t outputs) {
  AnswerSummary summary{uint32_t(answers.size() / outputs)};
  if (outputs == 1) {  // a regression
    const auto [lowest, highest] = std::ranges::minmax(answers);
    summary.low = rounded_end(lowest, (highest - lowest) / 10, -1);
    summary.high = rounded_end(highest, (highest - lowest) / 10, 1);
  }
  for (size_t output = 0; output < outputs; ++output) {
    double sum = 0, squares = 0;
    for (size_t i = output; i < answers.size(); i += outputs) {
      const double answer = summary.scaled(answers[i]);
      sum += answer;
      squares += answer * answer;
    }
    const double mean = sum / summary.rows;
    summary.means.push_back(mean);
    summary.variances.push_back(std::max(squares / summary.rows - mean * mean, 0.0));
  }
  return summary;
}

}  // namespace

void ColumnSummary::count(const double* cells, size_t rows, size_t stride,
                          PlaceCounts& places) const {
  if (is_category()) {
    for (size_t i = 0; i < rows; ++i) {
      const double code = cells[i * stride];
      if (std::isnan(code)) {
        ++places[is_unseen_category(code) ? kUnseenPlace : kGapPlace];
      } else {
        ++places[level_bins[uint32_t(code)]];
      }
    }
    return;
  }
  static const cpu::Target& target = cpu::select_target();
  double padded_cuts[kBins];
  std::fill(std::ranges::copy(cuts, padded_cuts).out, std::end(padded_cuts), INFINITY);
  size_t up_to[kBins];
  target.count_up_to(cells, rows, stride, padded_cuts, up_to);
  for (size_t bin = 0; bin < kBins; ++bin) places[bin] += up_to[bin] - (bin ? up_to[bin - 1] : 0);
  places[kGapPlace] += rows - up_to[kBins - 1];
}

Summary Summary::of(const Schema& schema, const Table& features, std::span<const uint32_t> drawn,
                    size_t independent_rows, std::span<const double> answers, size_t outputs) {
  Summary summary{uint32_t(drawn.size()), uint32_t(independent_rows)};
  const size_t tail_rows = kFewestRowsATail * features.rows / independent_rows;
  for (const uint32_t column : schema.used())
    summary.columns.push_back(summarise_column(schema, features, column, drawn, tail_rows));
  summary.answers = summarise_answers(answers, outputs);
  return summary;
}

void Summary::validate(const Schema& schema, size_t outputs) const {
  require(rows > 0 && independent_rows > 0 && answers.rows > 0, "its summary has no rows");
  require(answers.means.size() == outputs && answers.variances.size() == outputs,
          "its summary does not suit its task");
  for (const ColumnSummary& column : columns) {
    const bool has_nan = std::ranges::any_of(column.cuts, [](double v) { return std::isnan(v); });
    require(column.cuts.size() < kBins && !has_nan && std::ranges::is_sorted(column.cuts),
            "its summary has wrong cuts");
    require(std::ranges::binary_search(schema.used(), column.column) &&
                column.level_bins.size() == schema.level_count(column.column) &&
                all_below(column.level_bins, kBins) && column.counts[kGapPlace] <= rows,
            "its summary does not suit its table");
  }
}

}  // namespace pfnrt
