#include "parts/student/parameters.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pfnrt::student {
namespace {

constexpr float kPeakRate = 0.025f, kMomentumKept = 0.9f, kSquareKept = 0.99f, kWarmUpShare = 0.03f;
constexpr float kDecay = 3;        // over all the steps, an idle weight shrinks by e^(kDecay / 2)
constexpr float kPlainWidth = 64;  // wider layers take smaller steps

void add_scaled(float* __restrict to, const float* from, float factor, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

float sign_of_unit(size_t unit) { return 1 - 2 * float(int(unit) & 1); }

// The knots as z-scores, with the far ones drawn in so that an outlier cannot set the scale.
std::vector<float> trend_of(const std::vector<double>& knots, const std::vector<float>& shares) {
  std::vector<float> trend(shares.size());
  const size_t last = knots.size() - 1;
  const double centre = knots[last / 2], bulk = knots[last - last / 5] - knots[last / 5];
  for (size_t k = 0; k <= last; ++k)
    trend[1 + k] = float(std::asinh(std::clamp((knots[k] - centre) / bulk, -1e3, 1e3)));
  const float mean = std::inner_product(trend.begin(), trend.end(), shares.begin(), 0.0f);
  float variance = 0.01f;
  for (size_t row = 1; row < trend.size(); ++row)
    variance += shares[row] * (trend[row] - mean) * (trend[row] - mean);
  for (size_t row = 1; row < trend.size(); ++row) trend[row] /= std::sqrt(variance);
  return trend;
}

}  // namespace

std::vector<float> unit_signs(size_t width) {
  std::vector<float> signs(width);
  for (size_t i = 0; i < width; ++i) signs[i] = sign_of_unit(i);
  return signs;
}

Step Step::at(size_t step, size_t steps) {
  const float taken = float(step + 1), progress = taken / float(steps + 1);
  const float rate = kPeakRate * std::min(progress / kWarmUpShare, 1 - progress);
  const float correction =
      std::sqrt(1 - std::pow(kSquareKept, taken)) / (1 - std::pow(kMomentumKept, taken));
  return {rate * correction, 1 - kDecay * rate / (kPeakRate * float(steps + 100))};
}

Parameters::Parameters(size_t count, float spread, Random& random)
    : values(count), gradient(count), momentum(count), square(count) {
  for (float& value : values) value = (float(random() >> 40) * 0x1p-23f - 1) * spread * 1.732f;
}

void Parameters::descend(Step step) {
  for (size_t i = 0; i < values.size(); ++i) {
    // Without the small terms, an unused weight would decay into slow subnormal numbers.
    const float slope = gradient[i] + 1e-12f;
    momentum[i] += (1 - kMomentumKept) * (slope - momentum[i]);
    square[i] += (1 - kSquareKept) * (slope * slope - square[i]);
    values[i] = values[i] * step.shrink - step.rate * momentum[i] / (std::sqrt(square[i]) + 1e-6f);
  }
}

void Parameters::keep_signs(std::span<const float> row_signs) {
  for (size_t row = 0; row < row_signs.size(); ++row) {
    const size_t width = values.size() / row_signs.size();
    float* const weights = &values[row * width];
    const float sign = row_signs[row];
    for (size_t i = 0; i < width; ++i)
      weights[i] = weights[i] * sign * sign_of_unit(i) < 0 ? 0 : weights[i];
  }
}

void learn_bias(Parameters& bias, const float* slopes, size_t rows, Step step) {
  const size_t count = bias.values.size();
  std::ranges::fill(bias.gradient, 0.0f);
  for (size_t i = 0; i < rows; ++i) add_scaled(bias.gradient.data(), slopes + i * count, 1, count);
  bias.descend({step.rate, 1});
}

Embedding::Embedding(const Lookup& lookup, float direction, std::vector<float> shares, size_t width,
                     float spread, Random& random)
    : width_(width),
      shares_(std::move(shares)),
      increment_(2 / std::sqrt(float(rows()))),
      own_((rows() + 1) * width, spread, random) {
  shares_[0] = 0;
  const float present = std::accumulate(shares_.begin(), shares_.end(), 1e-9f);
  for (float& share : shares_) share /= present;
  std::vector<double> places = lookup.knots;
  if (direction != 0) {
    for (size_t level = places.size(); level + 1 < rows(); ++level) places.push_back(double(level));
    signs_.assign(rows() + 1, direction);
    signs_[0] = 0;  // a gap has no place in the order
  }
  if (!places.empty()) trend_ = trend_of(places, shares_);
  std::fill_n(own_.values.begin(), (places.empty() ? 1 : rows()) * width, 0.0f);
  own_.keep_signs(signs_);
}

void Embedding::write_rows(float* table) const {
  const float* const own = own_.values.data();
  std::copy_n(own, rows() * width_, table);
  if (!trend_.empty()) {
    const float* const direction = own + rows() * width_;
    for (size_t row = 1; row < rows(); ++row) {
      float* const out = table + row * width_;
      const float* const before = out - width_;
      const float carried = row > 1, rise = trend_[row] - trend_[row - 1];
      for (size_t i = 0; i < width_; ++i)
        out[i] = carried * before[i] + increment_ * out[i] + rise * direction[i];
    }
  }
  float mean[kMostWidth];
  std::fill_n(mean, width_, 0.0f);
  for (size_t row = 1; row < rows(); ++row)
    add_scaled(mean, table + row * width_, shares_[row], width_);
  for (size_t row = 1; row < rows(); ++row) add_scaled(table + row * width_, mean, -1, width_);
}

// Undoes write_rows, from its last step to its first.
void Embedding::learn(const cpu::Target& target, const float* slopes,
                      std::span<const cpu::Blend> blends, Step step) {
  std::ranges::fill(own_.gradient, 0.0f);
  float* const gradient = own_.gradient.data();
  target.spread_rows(slopes, width_, blends.data(), blends.size(), gradient);

  float total[kMostWidth];
  std::fill_n(total, width_, 0.0f);
  for (size_t row = 1; row < rows(); ++row) add_scaled(total, gradient + row * width_, 1, width_);
  for (size_t row = 1; row < rows(); ++row)
    add_scaled(gradient + row * width_, total, -shares_[row], width_);
  if (!trend_.empty()) {
    float* const direction = gradient + rows() * width_;
    for (size_t row = rows() - 1; row > 1; --row) {
      add_scaled(direction, gradient + row * width_, trend_[row] - trend_[row - 1], width_);
      add_scaled(gradient + (row - 1) * width_, gradient + row * width_, 1, width_);
    }
    std::fill_n(gradient + width_, width_, 0.0f);  // centring cancels the first increment
  }
  own_.descend(step);  // which is blind to the gradient's scale, so increment_ is left out
  own_.keep_signs(signs_);
}

Dense::Dense(const cpu::Target& target, size_t inputs, size_t outputs, std::vector<float> signs,
             float spread, Random& random)
    : target_(&target),
      inputs_(inputs),
      outputs_(outputs),
      signs_(std::move(signs)),
      weights_(outputs * inputs, spread, random),
      bias_(outputs, 0, random) {
  weights_.keep_signs(signs_);
  pack_weights();
}

void Dense::pack_weights() {
  const cpu::ConstRows weights{weights_.values.data(), inputs_};
  forward_ = pack(cpu::transposed(weights, outputs_, inputs_));
  backward_ = pack(cpu::as_is(weights, outputs_, inputs_));
}

void Dense::forward(const float* in, size_t rows, float* out) const {
  forward_.multiply({in, inputs_}, rows, {out, outputs_}, cpu::Finish::store, bias_.values.data());
}

void Dense::backward(const float* slopes, size_t rows, float* out) const {
  backward_.multiply({slopes, outputs_}, rows, {out, inputs_});
}

void Dense::learn(const float* in, const float* slopes, size_t rows, Step step) {
  constexpr size_t kStrip = 16;  // rows turned at a time: a cache line of the result
  const size_t stride = cpu::padded_stride(rows);
  const cpu::Rows turned{slopes_by_output_.reserve(outputs_ * stride), stride};
  for (size_t first = 0; first < rows; first += kStrip)
    for (size_t c = 0; c < outputs_; ++c)
      for (size_t i = first; i < first + kStrip; ++i) turned[c][i] = slopes[i * outputs_ + c];
  pack(cpu::as_is({in, inputs_}, rows, inputs_))
      .multiply(turned, outputs_, {weights_.gradient.data(), inputs_});
  weights_.descend({step.rate * kPlainWidth / float(std::max<size_t>(inputs_, 64)), step.shrink});
  weights_.keep_signs(signs_);
  learn_bias(bias_, slopes, rows, step);
  pack_weights();
}

}  // namespace pfnrt::student
