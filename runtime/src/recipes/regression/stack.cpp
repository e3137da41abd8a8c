#include "recipes/regression/stack.h"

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
constexpr double kPriorRows = 50;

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
  shares_ = learn_shares(held_out, targets);
  for (Estimate& estimate : held_out) combine(estimate);
}

Stack::Stack(RecordReader& record, const FormMaker& maker)
    : warp_(record.value<Warp>()), shares_(record.value<Shares>()) {
  for (size_t p = 0; p < kProcesses; ++p)
    processes_[p].emplace(record, kDesigns[p].distance, features_of(p, maker));
}

void Stack::write(RecordWriter& record) const {
  record.value(warp_);
  record.value(shares_);
  for (const auto& process : processes_) process->write(record);
}

// Least squares over shares that are not negative and add up to 1, by trading between pairs.
Stack::Shares Stack::learn_shares(std::span<const Estimate> held_out, const Targets& targets) {
  const auto has_hint = [](const Estimate& row) { return std::isfinite(row.parts[kHint]); };
  const size_t parts = kProcesses + std::ranges::any_of(held_out, has_hint);
  double products[kProcesses + 1][kProcesses + 1] = {}, rows = 0;  // of the parts' errors
  for (size_t i = 0; i < held_out.size(); ++i) {
    if (parts > kProcesses && !has_hint(held_out[i])) continue;
    rows += targets.weights[i];
    const auto error = [&](size_t p) { return double(held_out[i].parts[p]) - targets.values[i]; };
    for (size_t a = 0; a < parts; ++a)
      for (size_t b = 0; b < parts; ++b) products[a][b] += targets.weights[i] * error(a) * error(b);
  }
  double least_error = products[0][0];
  for (size_t a = 0; a < parts; ++a) least_error = std::min(least_error, products[a][a]);
  for (size_t a = 0; a < parts; ++a) products[a][a] += kPriorRows * least_error / rows + 1e-12;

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
  Shares result = {};
  std::ranges::copy(shares, result.begin());
  return result;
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
    combine(out[i]);
  }
}

}  // namespace pfnrt
