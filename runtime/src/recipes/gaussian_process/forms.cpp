#include "recipes/gaussian_process/forms.h"

#include <numeric>

#include "cpu/ridge.h"

namespace pfnrt {
namespace {

constexpr size_t kMaxFeatures = 256, kMaxWhitened = 128;
constexpr size_t kMaxCells = 64 * 20480;  // of one form, which a fit stores
constexpr float kFurthestTrend = 12;      // in deviations, unless a training row lies further
constexpr float kTrendEnd = 2;            // in deviations; an even spread ends at 1.7

// The features are chosen as for a classification of the target's size.
std::vector<Feature> find_regression_features(const Sample& sample, const Workers& workers) {
  const size_t n = sample.targets.size();
  Sample binned{.columns = sample.columns, .classes = std::clamp<size_t>(n / 16, 2, 8)};
  std::vector<double> ranks = sample.targets;
  Ranks(sample.targets).apply(ranks);
  for (const double rank : ranks)
    binned.labels.push_back(uint32_t((rank / std::sqrt(12.0) + 0.5) * double(binned.classes)));
  std::vector<Feature> features = find_features(binned, workers);
  const size_t kept = std::min({features.size(), kMaxFeatures, kMaxCells / n});
  features.erase(features.begin() + ptrdiff_t(kept), features.end());
  return features;
}

}  // namespace

float FormMaker::Shape::logged(float plain) const {
  const float above = (plain - lowest) / knee;
  return ((above > 0 ? std::log(1 + above) : std::max(above, -1.0f)) - log_centre) * log_factor;
}

FormMaker::FormMaker(const Sample& sample, const Workers& workers)
    : features_(find_regression_features(sample, workers)) {
  // The rows of a sample may agree in every column, and the experts need one to read.
  if (features_.empty()) features_.emplace_back(0, sample.columns[0].values, NAN);
  for (const Feature& feature : features_)
    readers_.push_back(sample.columns[feature.column].reader);
}

FormMaker::FormMaker(RecordReader& record, size_t slots) {
  record(shapes_, whitening_);
  while (features_.size() < shapes_.size()) {
    features_.emplace_back(record);
    readers_.emplace_back(record, slots);
  }
  require(features() > 0 && features() <= kMaxFeatures &&
              whitening_.size() == whitened_features() * whitened_features(),
          "a regression's features are wrong");
  interpolates_ranks_ = record.version() >= 3 && record.value<uint8_t>();
  pack_whitening();
}

void FormMaker::write(RecordWriter& record) const {
  record(shapes_, whitening_);
  for (size_t j = 0; j < features(); ++j) record(features_[j], readers_[j]);
  record(interpolates_ranks_);
}

size_t FormMaker::whitened_features() const { return std::min(features(), kMaxWhitened); }

std::vector<float> FormMaker::relevance() const {
  std::vector<float> shares;
  for (const Feature& feature : features_) shares.push_back(float(feature.relevance));
  return shares;
}

// At most kRecipeRows, from `cell(row, feature)`.
void FormMaker::write_basic_forms(size_t first, size_t count, const auto& cell,
                                  const Forms& out) const {
  double ranked[kRecipeRows], scaled[kRecipeRows];
  for (size_t j = 0; j < features(); ++j) {
    for (size_t i = 0; i < count; ++i) ranked[i] = scaled[i] = cell(first + i, j);
    features_[j].apply({ranked, count}, interpolates_ranks_ ? kInterpolated : kRanked);
    features_[j].apply({scaled, count}, kScaled);
    for (size_t i = 0; i < count; ++i) {
      out.ranked[first + i][j] = float(ranked[i]);
      out.plain[first + i][j] = float(scaled[i]);
    }
  }
  target_.soften(out.plain[first], count * features(), out.scaled[first]);
}

void FormMaker::write_derived_forms(size_t count, const Forms& out) const {
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < features(); ++j) {
      const Shape& shape = shapes_[j];
      const float plain =
          std::min(std::max(out.plain[i][j], std::min(shape.lowest, -kFurthestTrend)),
                   std::max(shape.highest, kFurthestTrend));
      out.plain[i][j] = plain;
      out.logged[i][j] = shape.knee > 0 ? shape.logged(plain) : out.scaled[i][j];
    }
  }
  packed_whitening_.multiply(out.plain, count, out.plain_whitened);
  for (size_t i = 0; i < count; ++i)
    target_.soften(out.plain_whitened[i], whitened_features(), out.whitened[i]);
}

void FormMaker::learn(const Sample& sample, const Forms& out) {
  const size_t n = sample.targets.size();
  const auto cell = [&](size_t i, size_t j) {
    return sample.columns[features_[j].column].values[i];
  };
  for (size_t first = 0; first < n; first += kRecipeRows)
    write_basic_forms(first, std::min(kRecipeRows, n - first), cell, out);
  for (size_t j = 0; j < features(); ++j) learn_shape(j, out.plain, n);
  learn_whitening(out.plain, n);
  write_derived_forms(n, out);
}

void FormMaker::apply(const Table& table, const Forms& out) const {
  const auto cell = [&](size_t i, size_t j) { return readers_[j](table, i); };
  write_basic_forms(0, table.rows, cell, out);
  write_derived_forms(table.rows, out);
}

void FormMaker::learn_shape(size_t feature, cpu::ConstRows plain, size_t rows) {
  std::vector<double> values(rows);
  double skew = 0;
  for (size_t i = 0; i < rows; ++i) {
    values[i] = plain[i][feature];
    skew += values[i] * values[i] * values[i] / double(rows);
  }
  std::ranges::sort(values);
  const double lowest = values.front(), highest = values.back();
  // An even spread reaches 1.7 deviations. Beyond a long tail lies an outlier, not a trend.
  const double evenness = std::clamp((5 - std::max(highest, -lowest)) / 2.5, 0.0, 1.0);
  const double excess_weight = std::sqrt(features_[feature].relevance) * evenness;
  Shape shape{float(lowest), float(highest), float(excess_weight), 0, 0, 1};
  const bool two_valued =
      *std::ranges::lower_bound(values, std::nextafter(lowest, highest)) == highest;
  if (skew > 0.5 && !two_valued) {
    shape.knee = float(0.1 * std::max(values[rows / 2] - lowest, 0.3));
    for (double& value : values) value = shape.logged(float(value));
    const Moments moments(values);
    shape.log_centre = float(moments.mean);
    shape.log_factor = float(1 / moments.deviation);
  }
  shapes_.push_back(shape);
}

// Gram-Schmidt, which the ridge solver does to the features' covariance as it inverts it.
void FormMaker::learn_whitening(cpu::ConstRows plain, size_t rows) {
  const size_t k = whitened_features(), stride = cpu::padded_stride(k);
  std::vector<double> sums(k * k);
  for (size_t i = 0; i < rows; ++i)
    for (size_t a = 0; a < k; ++a)
      for (size_t b = 0; b < k; ++b) sums[a * k + b] += double(plain[i][a]) * plain[i][b];
  std::vector<float> matrix(k * stride), no_targets(k);
  for (size_t a = 0; a < k; ++a)
    for (size_t b = 0; b < k; ++b) matrix[a * stride + b] = float(sums[a * k + b] / double(rows));
  cpu::solve_ridge(target_, {matrix.data(), stride}, k, 1e-4f, {no_targets.data(), 1}, 1);
  for (size_t a = 0; a < k; ++a)
    whitening_.insert(whitening_.end(), &matrix[a * stride], &matrix[a * stride] + k);
  pack_whitening();
}

void FormMaker::pack_whitening() {
  const size_t k = whitened_features();
  packed_whitening_ =
      cpu::Matrix(target_, cpu::Format::float32, cpu::as_is({whitening_.data(), k}, k, k));
}

FormMaker::Excess FormMaker::excess(const float* plain) const {
  Excess largest;
  for (size_t j = 0; j < features(); ++j) {
    const Shape& shape = shapes_[j];
    const float end = std::clamp(plain[j], shape.lowest, std::max(shape.lowest, shape.highest));
    const float excess = std::abs(plain[j] - end) * shape.excess_weight;
    largest.of_any = std::max(largest.of_any, excess);
    if (std::abs(end) < kTrendEnd) largest.of_trends = std::max(largest.of_trends, excess);
  }
  return largest;
}

}  // namespace pfnrt
