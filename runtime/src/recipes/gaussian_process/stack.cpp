#include "recipes/gaussian_process/stack.h"

#include <numeric>

namespace pfnrt {
namespace {

struct Design {
  cpu::Format distance;
  cpu::Rows Forms::* bounded;
  cpu::Rows Forms::* plain;
};

constexpr size_t kPlain = 0, kWhitened = 1, kOnRanks = 2, kWarped = 3, kAverage = kHint + 1;
constexpr Design kDesigns[kProcesses] = {
    {cpu::Format::squared_distance, &Forms::scaled, &Forms::plain},
    {cpu::Format::squared_distance, &Forms::whitened, &Forms::plain_whitened},
    {cpu::Format::absolute_distance, &Forms::ranked, &Forms::scaled},
    {cpu::Format::squared_distance, &Forms::logged, &Forms::logged},
};

// Whitening magnifies a row that breaks the columns' correlations. In deviations of the target:
constexpr float kFurthestWhitened = 1;
constexpr float kTrendReach = 4, kLeastLogVariance = 0.01f;
constexpr size_t kShareSteps = 3;  // of Newton's method, for the shares of amounts

float unwarped_amount(float warped, float unit) {
  constexpr float kLargest = 40;  // so that an amount's square stays a float
  return unit * std::sinh(std::clamp(warped, -kLargest, kLargest));
}

size_t features_of(size_t process, const FormMaker& maker) {
  return process == kWhitened ? maker.whitened_features() : maker.features();
}

Points points_of(size_t process, const FormMaker& maker, const Forms& forms) {
  const Design& design = kDesigns[process];
  return {forms.*design.bounded, forms.*design.plain, features_of(process, maker)};
}

std::vector<float> squared_correlations(const Points& points, std::span<const float> targets) {
  const ZScore standardised(Moments(std::vector<double>(targets.begin(), targets.end())), 1e-9);
  std::vector<float> means(points.features);
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto target = float(standardised(targets[i]) / double(targets.size()));
    for (size_t j = 0; j < points.features; ++j) means[j] += points.plain[i][j] * target;
  }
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

// The mean of a logarithm stands for less than the mean.
void Stack::Warp::remove_bias(std::span<const float> warped, const Targets& targets) {
  double real = 0, predicted = 0;
  for (size_t i = 0; i < warped.size(); ++i) {
    real += targets.weights[i] * (side * targets.values[i] - origin);
    predicted += targets.weights[i] * (side * undo(warped[i]) - origin);
  }
  if (predicted > 0) centre += float(std::log(real / predicted));
}

struct Stack::Training {
  const FormMaker& maker;
  const Forms& forms;
  const Targets& targets;
  const Workers& workers;
  std::array<std::vector<float>, kProcesses + 1> outputs = {};  // of each part, on held-out rows
};

Stack::Stack(const FormMaker& maker, const Forms& forms, const Targets& targets,
             const Sample& sample, std::vector<Estimate>& held_out, const Workers& workers) {
  const size_t n = targets.values.size();
  Training training{maker, forms, targets, workers};
  training.outputs.fill(std::vector<float>(n, NAN));
  std::ranges::copy(sample.hints, training.outputs[kHint].begin());
  sample.amounts ? learn_amounts(training, *sample.amounts) : learn_numbers(training);
  for (const Parts& parts : held_out_parts(training)) held_out.push_back(combine(parts, {}));
}

void Stack::fit_process(size_t p, Training& training, std::span<const float> targets,
                        std::span<const float> weights) {
  const Observations data{points_of(p, training.maker, training.forms), targets, weights,
                          training.targets.groups};
  const std::vector<float> relevance =
      p == kWhitened ? squared_correlations(data.points, targets) : training.maker.relevance();
  processes_[p].emplace(kDesigns[p].distance, data, relevance, training.outputs[p]);
}

std::vector<Parts> Stack::held_out_parts(const Training& training) const {
  std::vector<Parts> rows(training.targets.values.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t p = 0; p <= kHint; ++p) rows[i][p] = part_of(p, training.outputs[p][i]);
    restrain_whitened(rows[i]);
  }
  return rows;
}

void Stack::learn_numbers(Training& training) {
  const Targets& targets = training.targets;
  warp_ = Warp::learn(targets.values);
  std::vector<float> warped = targets.values;
  for (float& value : warped) value = warp_.apply(value);
  training.workers.for_each(kProcesses, [&](size_t p) {
    fit_process(p, training, p == kWarped ? warped : targets.values, targets.weights);
  });
  warp_.remove_bias(training.outputs[kWarped], targets);
  shares_ = learn_shares(held_out_parts(training), targets.values, targets.weights,
                         training.maker.features());
}

// One process learns the amounts, and one their logarithms. The other two follow the better one.
void Stack::learn_amounts(Training& training, const Amounts& amounts) {
  const Targets& targets = training.targets;
  const Tweedie data{float(amounts.variance_power), targets.values, targets.weights};
  const size_t n = targets.values.size();
  quantile_unit_ = float(amounts.quantile_unit);
  links_.resize(kAverage + 1);
  const auto log_means = [&](size_t p) {
    std::vector<float> values = training.outputs[p];
    for (float& value : values) value = part_of(p, value);
    return values;
  };
  const auto fit_amounts = [&](size_t p) {
    std::vector<float> values = targets.values;
    if (p == kWarped)
      for (float& value : values) value = std::asinh(value / quantile_unit_);
    fit_process(p, training, values, targets.weights);
    values = training.outputs[p];
    if (p == kWarped)
      for (float& value : values) value = unwarped_amount(value, quantile_unit_);
    links_[p] = LogMean::of_amounts(data, values);
  };
  training.workers.for_each(2, [&](size_t k) { fit_amounts(k ? kWarped : kPlain); });
  links_[kHint] = LogMean::of_logarithms(data, training.outputs[kHint]);
  is_multiplicative_ = data.loss(log_means(kWarped)) < data.loss(log_means(kPlain));

  std::vector<float> guess = log_means(is_multiplicative_ ? kWarped : kPlain),
                     with_hints = log_means(kHint);
  for (size_t i = 0; i < n; ++i)
    with_hints[i] = std::isnan(with_hints[i]) ? guess[i] : std::midpoint(guess[i], with_hints[i]);
  if (data.loss(with_hints) < data.loss(guess)) guess = with_hints;
  const Tweedie::Quadratic start = data.scoring_step(guess);
  training.workers.for_each(2, [&](size_t k) {
    const size_t p = k ? kOnRanks : kWhitened;
    if (!is_multiplicative_) return fit_amounts(p);
    fit_process(p, training, start.targets, start.weights);
    links_[p] = LogMean::of_logarithms(data, training.outputs[p]);
  });

  const std::vector<Parts> parts = held_out_parts(training);
  for (size_t step = 0; step < kShareSteps; ++step) {
    const Tweedie::Quadratic near = data.secant_step(guess);
    shares_ = learn_shares(parts, near.targets, near.weights, training.maker.features());
    for (size_t i = 0; i < n; ++i) guess[i] = average(parts[i], 0).value;
  }
  links_[kAverage] = LogMean::with_bend(data, guess);
  const double deviation = Moments(std::vector<double>(guess.begin(), guess.end())).deviation;
  log_variance_ = std::max(float(deviation * deviation), kLeastLogVariance);
  log_highest_ = std::log(std::max(std::ranges::max(targets.values), 1.0f));
}

Stack::Stack(RecordReader& record, const FormMaker& maker) {
  record(warp_, shares_);
  for (size_t p = 0; p < kProcesses; ++p)
    processes_[p].emplace(record, kDesigns[p].distance, features_of(p, maker));
  if (record.version() < 3 || !record.value<uint8_t>()) return;
  while (links_.size() <= kAverage) links_.push_back(record.value<LogMean>());
  record(quantile_unit_, log_highest_, log_variance_, is_multiplicative_);
}

void Stack::write(RecordWriter& record) const {
  record(warp_, shares_);
  for (const auto& process : processes_) record(*process);
  record(has_amounts());
  if (!has_amounts()) return;
  record.values(links_);
  record(quantile_unit_, log_highest_, log_variance_, is_multiplicative_);
}

float Stack::part_of(size_t p, float output) const {
  if (!has_amounts()) return p == kWarped ? warp_.undo(output) : output;
  return links_[p].at(p == kWarped ? unwarped_amount(output, quantile_unit_) : output);
}

// The process that the others fall back on.
size_t Stack::steady() const { return is_multiplicative_ ? kWarped : kPlain; }

// An unusual row lies past the training range, or has no hint.
bool Stack::counts(size_t p, bool is_unusual) const {
  if (p == steady() && shares_[kWhitened] > 0) return true;
  return shares_[p] > 0 || (is_unusual && (p == steady() || p == kWhitened));
}

void Stack::restrain_whitened(Parts& parts) const {
  const float anchor = parts[steady()];
  float& whitened = parts[kWhitened];
  whitened = std::min(std::max(whitened, anchor - kFurthestWhitened), anchor + kFurthestWhitened);
}

// Past the training range, the shares pass to the parts that continue a trend.
Estimate Stack::average(Parts parts, float excess) const {
  const float kept = 1 / (1 + std::pow(excess / 0.4f, 2.0f));
  Parts shares = shares_;
  for (size_t p = 0; p < shares.size(); ++p) {
    if (p == steady() || p == kWhitened) {
      shares[p] += 0.05f * (1 - kept);
    } else if (p != kPlain) {
      shares[p] *= kept * kept;
    }
  }
  if (!std::isfinite(parts[kHint])) {
    shares[kHint] = parts[kHint] = 0;
    shares[steady()] += 1e-6f;
  }
  const float total = std::accumulate(shares.begin(), shares.end(), 0.0f);
  const float value = std::inner_product(shares.begin(), shares.end(), parts.begin(), 0.0f) / total;
  float variance = 0;
  for (size_t p = 0; p < shares.size(); ++p)
    variance += shares[p] / total * std::pow(parts[p] - value, 2.0f);
  return {parts, value, std::sqrt(variance), excess};
}

Estimate Stack::combine(const Parts& parts, FormMaker::Excess excess) const {
  Estimate estimate = average(parts, excess.of_any);
  if (!has_amounts()) return estimate;
  // Past the highest amount the exponential is damped: the more so, the less the training rows
  // show such growth, unless a trend leads there.
  const float log_mean = links_[kAverage].at(estimate.value);
  const float reach = log_variance_ + kTrendReach * std::min(excess.of_trends, 1.0f);
  const float beyond = std::max(log_mean - log_highest_, 0.0f);
  estimate.value = log_mean - beyond + reach * std::log1p(beyond / reach);
  return estimate;
}

void Stack::predict(const FormMaker& maker, const Forms& forms, const float* hints, size_t count,
                    bool all_parts, Estimate* out) const {
  Parts parts[kRecipeRows];
  FormMaker::Excess excesses[kRecipeRows];
  for (size_t i = 0; i < count; ++i) {
    parts[i] = {};
    parts[i][kHint] = part_of(kHint, hints ? hints[i] : NAN);
    excesses[i] = maker.excess(forms.plain[i]);
  }
  for (size_t p = 0; p < kProcesses; ++p) {
    uint32_t rows[kRecipeRows];
    size_t found = 0;
    for (uint32_t i = 0; i < count; ++i)
      if (all_parts || counts(p, excesses[i].of_any > 0 || !std::isfinite(parts[i][kHint])))
        rows[found++] = i;
    float outputs[kRecipeRows];
    processes_[p]->predict(points_of(p, maker, forms), {rows, found}, outputs);
    for (const uint32_t i : std::span(rows, found)) parts[i][p] = part_of(p, outputs[i]);
  }
  for (size_t i = 0; i < count; ++i) {
    restrain_whitened(parts[i]);
    out[i] = combine(parts[i], excesses[i]);
  }
}

}  // namespace pfnrt
