// Positive parameters that are tuned by gradient ascent on their logarithms.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace pfnrt {

struct AscentStep {
  size_t number, count;
};

// A logarithm with a normal prior around its start, ascended by Adam.
class LogParameter {
 public:
  LogParameter(double start, double spread)
      : log_(std::log(start)), centre_(log_), spread_(spread) {}

  double value() const { return std::exp(log_); }

  // `slope` is that of the log-likelihood.
  void ascend(double slope, AscentStep step) {
    if (!std::isfinite(slope)) return;
    slope -= (log_ - centre_) / (spread_ * spread_);
    const double gain = std::max(1 / double(step.number + 1), 0.15);
    momentum_ += std::max(gain, 0.4) * (slope - momentum_);
    power_ += gain * (slope * slope - power_);
    const double rate = kRate * std::min(1.0, 2 * (1 - double(step.number) / double(step.count)));
    log_ += rate * momentum_ / std::sqrt(power_ + 0.01);
  }

 private:
  static constexpr double kRate = 0.5;

  double log_, centre_, spread_, momentum_ = 0, power_ = 0;
};

// Each feature's weight is a factor that all share, times its own.
class FeatureWeights {
 public:
  FeatureWeights(std::span<const double> guesses, double total, double spread)
      : shared_(total / std::accumulate(guesses.begin(), guesses.end(), 1e-9), 3) {
    for (const double guess : guesses) own_.emplace_back(guess, spread);
  }

  std::vector<float> to_power(double power) const {
    std::vector<float> weights;
    for (const LogParameter& own : own_)
      weights.push_back(float(std::pow(shared_.value() * own.value(), power)));
    return weights;
  }

  void ascend(std::span<const double> slopes, AscentStep step) {
    shared_.ascend(std::accumulate(slopes.begin(), slopes.end(), 0.0), step);
    for (size_t j = 0; j < own_.size(); ++j) own_[j].ascend(slopes[j], step);
  }

 private:
  LogParameter shared_;
  std::vector<LogParameter> own_;
};

}  // namespace pfnrt
