// Which columns a view uses.
#include <map>
#include <numeric>

#include "context/plan.h"
#include "recipes/statistics.h"

namespace pfnrt {
namespace {

constexpr size_t kFewestKept = 8;

// Wilson and Hilferty's map from a chi-squared statistic to a standard normal one.
double to_normal(double statistic, double degrees) {
  const double variance = 2 / (9 * std::max(degrees, 1.0));
  return (std::cbrt(statistic / std::max(degrees, 1.0)) - 1 + variance) / std::sqrt(variance);
}

// Kruskal and Wallis's test.
double number_evidence(std::vector<double> values, std::span<const uint32_t> labels,
                       size_t classes) {
  Ranks(values).apply(values);
  const double statistic = double(values.size() - 1) * between_class_share(values, labels, classes);
  return to_normal(statistic, double(classes - 1));
}

// Pearson's test of independence.
double category_evidence(std::span<const double> codes, std::span<const uint32_t> labels,
                         size_t classes) {
  std::map<double, std::vector<double>> counts;
  std::vector<double> shares(classes);
  for (size_t i = 0; i < codes.size(); ++i) {
    counts.try_emplace(std::isnan(codes[i]) ? -1 : codes[i], classes).first->second[labels[i]] += 1;
    shares[labels[i]] += 1 / double(codes.size());
  }
  double statistic = 0;
  for (const auto& [code, seen] : counts) {
    const double total = std::accumulate(seen.begin(), seen.end(), 0.0);
    for (size_t c = 0; c < classes; ++c)
      statistic += std::pow(seen[c] - total * shares[c], 2) / (total * shares[c]);
  }
  return to_normal(statistic, double((counts.size() - 1) * (classes - 1)));
}

bool has_two_values(const ColumnReader& read, const Table& table) {
  double first = NAN;
  for (size_t i = 0; i < table.rows; ++i) {
    const double value = read(table, i);
    if (std::isnan(first)) first = value;
    if (value < first || value > first) return true;
  }
  return false;
}

// Those that the network sees or, in a regression, whether the target is above its mean.
std::vector<uint32_t> labels_of(const TrainingData& data, const View& view) {
  std::vector<uint32_t> labels;
  for (const uint32_t row : view.rows)
    labels.push_back(data.labels.empty() ? data.targets[row] > 0
                                         : view.label_map[data.labels[row]]);
  return labels;
}

}  // namespace

std::vector<uint32_t> varying_columns(const TrainingData& data, const Workers& workers) {
  std::vector<char> found(data.table.columns, data.slots.empty());
  for (const uint32_t slot : data.slots) found[slot] = true;
  workers.for_each(found.size(), [&](size_t j) {
    const bool ignored = data.schema.columns()[data.schema.owner(j)].kind == ColumnKind::ignored;
    found[j] = found[j] && !ignored && has_two_values(ColumnReader(data.schema, j), data.table);
  });
  std::vector<uint32_t> columns;
  for (uint32_t j = 0; j < found.size(); ++j)
    if (found[j]) columns.push_back(j);
  return columns;
}

std::vector<uint32_t> choose_columns(const TrainingData& data, const View& view, size_t limit,
                                     size_t wanted, Random& random, const Workers& workers) {
  const std::vector<uint32_t> labels = labels_of(data, view);
  const size_t classes = std::ranges::max(labels) + 1;
  std::vector<double> evidence(data.table.columns);
  workers.for_each(view.columns.size(), [&](size_t j) {
    const ColumnReader read(data.schema, view.columns[j]);
    std::vector<double> values;
    for (const uint32_t row : view.rows) values.push_back(read(data.table, row));
    evidence[read.index] = read.level_count ? category_evidence(values, labels, classes)
                                            : number_evidence(values, labels, classes);
    if (read.level_count == 0 &&
        std::ranges::any_of(values, [](double v) { return std::isnan(v); })) {
      for (double& value : values) value = std::isnan(value);
      evidence[read.index] =
          std::max(evidence[read.index], category_evidence(values, labels, classes));
    }
  });
  std::vector<uint32_t> columns = view.columns;
  std::ranges::stable_sort(columns, std::greater(), [&](uint32_t j) { return evidence[j]; });

  // Where few columns stand out from chance, the next best are noise that happens to fit the
  // training rows, and they do harm. Where many do, the next best hold signal too.
  const double chance = std::sqrt(2 * std::log(double(columns.size())));
  const auto clear =
      size_t(std::ranges::count_if(columns, [&](uint32_t j) { return evidence[j] > chance; }));
  const size_t deserving = std::clamp(clear + clear * clear / 8, kFewestKept, columns.size());
  columns.resize(wanted == 0 || (wanted == limit && deserving > limit) ? deserving : wanted);
  if (columns.size() > limit) {
    shuffle(columns, random, limit / 2);  // every view has the best, and its own draw of the rest
    columns.resize(limit);
  }
  std::ranges::sort(columns);
  return columns;
}

}  // namespace pfnrt
