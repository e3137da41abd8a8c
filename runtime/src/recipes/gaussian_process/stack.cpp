#include "recipes/gaussian_process/stack.h"

#include <numeric>

namespace pfnrt {
namespace {

struct Design {
  cpu::Format distance;
  cpu::Rows Forms::* bounded;
  cpu::Rows Forms::* plain;
};

// The first kTrending follow a straight line however far it goes.
constexpr size_t kWhitened = 1, kTrending = 2, kWarped = 3, kHint = kProcesses;
constexpr Design kDesigns[kProcesses] = {
    {cpu::Format::squared_distance, &Forms::scaled, &Forms::plain},
    {cpu::Format::squared_distance, &Forms::whitened, &Forms::plain_whitened},
    {cpu::Format::absolute_distance, &Forms::ranked, &Forms::scaled},
    {cpu::Format::squared_distance, &Forms::logged, &Forms::logged},
};

// Even shares are trusted as much as this many rows.
constexpr double kPriorRows = 80;
// A process was tuned on the rows that it leaves out, so its errors on new rows are larger than
// theirs, by about the share kOptimism × √features / rows.
constexpr double kOptimism = 1.5;
// No row counts for more than an error of this many times the usual size.
constexpr double kLargestError = 2.5;
// Whitening magnifies a row that breaks the columns' correlations. In deviations of the target:
constexpr float kFurthestWhitened = 1;

using Errors = std::array<double, kProcesses + 1>;  // of each part, on one row
using Products = std::array<Errors, kProcesses + 1>;

double squared_length(const Errors& errors) {
  return std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0);
}

// Σ weight · errors · errorsᵀ, with the largest errors shortened.
Products error_products(std::span<const Errors> errors, std::span<const double> weights) {
  double total = 0;
  for (size_t i = 0; i < errors.size(); ++i) total += weights[i] * squared_length(errors[i]);
  const double usual = total / std::accumulate(weights.begin(), weights.end(), 0.0);
  const double largest = kLargestError * kLargestError * usual + 1e-30;
  Products products = {};
  for (size_t i = 0; i < errors.size(); ++i) {
    const double weight = weights[i] / std::max(squared_length(errors[i]) / largest, 1.0);
    for (size_t a = 0; a <= kProcesses; ++a)
      for (size_t b = 0; b <= kProcesses; ++b)
        products[a][b] += weight * errors[i][a] * errors[i][b];
  }
  return products;
}

// The shares, not negative and adding up to 1, that give the least squared error. Found by trading
// between pairs.
std::vector<double> best_shares(const Products& products, size_t parts) {
  std::vector<double> shares(parts, 1 / double(parts));
  for (size_t round = 0; round < 200 * parts * parts; ++round) {
    const size_t from = round % parts, to = round / parts % parts;
    const double curvature = products[from][from] + products[to][to] - 2 * products[from][to];
    if (!(curvature > 0)) continue;
    double slope = 0;
    for (size_t p = 0; p < parts; ++p) slope += (products[from][p] - products[to][p]) * shares[p];
    const double traded = std::clamp(slope / curvature, -shares[to], shares[from]);
    shares[from] -= traded;
    shares[to] += traded;
  }
  return shares;
}

void restrain_whitened(Estimate& estimate) {
  const float plain = estimate.parts[0];
  float& whitened = estimate.parts[kWhitened];
  whitened = std::min(std::max(whitened, plain - kFurthestWhitened), plain + kFurthestWhitened);
}

size_t features_of(size_t process, const FormMaker& maker) {
  return process == kWhitened ? maker.whitened_features() : maker.features();
}

Points points_of(size_t process, const FormMaker& maker, const Forms& forms) {
  const Design& design = kDesigns[process];
  return {forms.*design.bounded, forms.*design.plain, features_of(process, maker)};
}

std::vector<float> squared_correlations(const Points& points, std::span<const float> targets) {
  std::vector<float> means(points.features);
  for (size_t i = 0; i < targets.size(); ++i)
    for (size_t j = 0; j < points.features; ++j)
      means[j] += points.plain[i][j] * targets[i] / float(targets.size());
  for (float& mean : means) mean *= mean;
  return means;
}

}  // namespace

Targets::Targets(const Sample& sample)
    : values(sample.targets.begin(), sample.targets.end()),
      weights(values.size(), 1),
      groups(sample.groups) {
  const double mean_weight = Moments(sample.weights).mean;
  for (size_t i = 0; i < sample.weights.size(); ++i)
    weights[i] = float(std::max(sample.weights[i] / mean_weight, 1e-6));
  for (size_t i = groups.size(); i < values.size(); ++i) groups.push_back(uint32_t(i));
}

Stack::Warp Stack::Warp::learn(std::span<const float> targets) {
  std::vector<double> values(targets.begin(), targets.end());
  const double mean = Moments(values).mean;
  double skew = 0;
  for (const double value : values) skew += std::pow(value - mean, 3);
  const float side = skew < 0 ? -1 : 1;
  for (double& value : values) value *= side;
  std::ranges::sort(values);
  const double origin = values[0] - 0.1 * std::max(values[values.size() / 2] - values[0], 0.1);
  for (double& value : values) value = std::log(value - origin);
  const Moments logs(values);
  return {side, float(origin), float(logs.mean), float(logs.deviation + 1e-6),
          float(values.back() + 0.3)};
}

float Stack::Warp::apply(float target) const {
  return (std::log(side * target - origin) - centre) / scale;
}

float Stack::Warp::undo(float warped) const {
  return side * (origin + std::exp(std::min(warped * scale + centre, highest)));
}

Stack::Stack(const FormMaker& maker, const Forms& forms, const Targets& targets,
             std::span<const double> hints, std::vector<Estimate>& held_out, const Workers& workers)
    : warp_(Warp::learn(targets.values)) {
  const size_t n = targets.values.size();
  held_out.assign(n, {});
  workers.for_each(kProcesses, [&](size_t p) {
    std::vector<float> values = targets.values, left_out(n);
    if (p == kWarped)
      for (float& value : values) value = warp_.apply(value);
    const Observations data{points_of(p, maker, forms), values, targets.weights, targets.groups};
    const std::vector<float> relevance =
        p == kWhitened ? squared_correlations(data.points, values) : maker.relevance();
    processes_[p].emplace(kDesigns[p].distance, data, relevance, left_out);
    for (size_t i = 0; i < n; ++i)
      held_out[i].parts[p] = p == kWarped ? warp_.undo(left_out[i]) : left_out[i];
  });
  for (size_t i = 0; i < n; ++i) held_out[i].parts[kHint] = hints.empty() ? NAN : float(hints[i]);
  std::ranges::for_each(held_out, restrain_whitened);
  shares_ = learn_shares(held_out, targets, maker.features());
  for (Estimate& estimate : held_out) combine(estimate);
}

Stack::Stack(RecordReader& record, const FormMaker& maker) {
  for (float* field : {&warp_.side, &warp_.origin, &warp_.centre, &warp_.scale, &warp_.highest})
    *field = record.value<float>();
  for (float& share : shares_) share = record.value<float>();
  for (size_t p = 0; p < kProcesses; ++p)
    processes_[p].emplace(record, kDesigns[p].distance, features_of(p, maker));
}

void Stack::write(RecordWriter& record) const {
  for (const float field : {warp_.side, warp_.origin, warp_.centre, warp_.scale, warp_.highest})
    record.value(field);
  for (const float share : shares_) record.value(share);
  for (const auto& process : processes_) process->write(record);
}

Stack::Shares Stack::learn_shares(std::span<const Estimate> held_out, const Targets& targets,
                                  size_t features) {
  const auto has_hint = [](const Estimate& row) { return std::isfinite(row.parts[kHint]); };
  const size_t parts = kProcesses + std::ranges::any_of(held_out, has_hint);
  const double growth = 1 + kOptimism * std::sqrt(double(features)) / double(held_out.size());
  std::vector<Errors> errors;
  std::vector<double> weights;
  for (size_t i = 0; i < held_out.size(); ++i) {
    if (parts > kProcesses && !has_hint(held_out[i])) continue;
    weights.push_back(targets.weights[i]);
    Errors& row = errors.emplace_back();
    for (size_t p = 0; p < parts; ++p)
      row[p] = (held_out[i].parts[p] - targets.values[i]) * (p == kHint ? 1 : growth);
  }
  Products products = error_products(errors, weights);
  const double rows = std::accumulate(weights.begin(), weights.end(), 0.0);
  double least_error = products[0][0];
  for (size_t p = 0; p < parts; ++p) least_error = std::min(least_error, products[p][p]);
  for (size_t p = 0; p < parts; ++p) products[p][p] += kPriorRows * least_error / rows + 1e-12;
  Shares shares = {};
  std::ranges::copy(best_shares(products, parts), shares.begin());
  return shares;
}

// Past the training range, the shares pass to the parts that continue a trend.
void Stack::combine(Estimate& estimate) const {
  const float kept = 1 / (1 + std::pow(estimate.excess / 0.4f, 2.0f));
  Shares shares = shares_;
  for (size_t p = 0; p < shares.size(); ++p)
    shares[p] = p < kTrending ? shares[p] + 0.05f * (1 - kept) : shares[p] * kept * kept;
  if (!std::isfinite(estimate.parts[kHint])) {
    shares[kHint] = estimate.parts[kHint] = 0;
    shares[0] += 1e-6f;
  }
  const float total = std::accumulate(shares.begin(), shares.end(), 0.0f);
  estimate.value =
      std::inner_product(shares.begin(), shares.end(), estimate.parts.begin(), 0.0f) / total;
  float variance = 0;
  for (size_t p = 0; p < shares.size(); ++p)
    variance += shares[p] / total * std::pow(estimate.parts[p] - estimate.value, 2.0f);
  estimate.disagreement = std::sqrt(variance);
}

void Stack::predict(const FormMaker& maker, const Forms& forms, const float* hints, size_t count,
                    Estimate* out) const {
  for (size_t p = 0; p < kProcesses; ++p) {
    float values[kRecipeRows];
    processes_[p]->predict(points_of(p, maker, forms), count, values);
    for (size_t i = 0; i < count; ++i)
      out[i].parts[p] = p == kWarped ? warp_.undo(values[i]) : values[i];
  }
  for (size_t i = 0; i < count; ++i) {
    out[i].parts[kHint] = hints ? hints[i] : NAN;
    out[i].excess = maker.excess(forms.plain[i]);
    restrain_whitened(out[i]);
    combine(out[i]);
  }
}

}  // namespace pfnrt
