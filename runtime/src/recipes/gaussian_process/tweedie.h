// Fitting the logarithm of a mean to amounts, whose variance grows as the mean to some power:
// 1 for counts, 2 for errors that multiply, and in between for a count of amounts.
#pragma once

#include <span>
#include <vector>

namespace pfnrt {

struct Tweedie {
  // A squared error that has the deviance's slope at a guess of the log means.
  struct Quadratic {
    std::vector<float> targets = {}, weights;  // the weights' mean is 1
  };

  // Fisher's, whose weights owe nothing to a row's own amount, so that it can be held out.
  Quadratic scoring_step(std::span<const float> log_means) const;
  // Its targets are the logarithms of the amounts, so repeated steps are safe from a poor guess. A
  // guess that is NaN counts as the mean amount.
  Quadratic secant_step(std::span<const float> log_means) const;
  // Rises with the deviance, from which it differs by what the amounts alone decide.
  double loss(std::span<const float> log_means) const;
  double dispersion(std::span<const float> log_means) const;  // Pearson's

  float power;
  std::span<const float> amounts, weights;  // the mean of each is 1
};

// From an expert's output to the logarithm of a mean: intercept + slope · x.
struct LogMean {
  // For outputs that are logarithms already. x is the output.
  static LogMean of_logarithms(const Tweedie& data, std::span<const float> held_out);
  // For outputs that are amounts, and may be too near zero, or below it. x is a logarithm that
  // flattens below the knee.
  static LogMean of_amounts(const Tweedie& data, std::span<const float> held_out);

  // As of_logarithms, but x may fall faster below a bend: experts are slow to say "surely zero".
  static LogMean with_bend(const Tweedie& data, std::span<const float> held_out);

  float at(float output) const;
  void fields(auto& record) { record(knee, lowest_amount, bend, steepening, intercept, slope); }

  float knee = 0;  // 0 for logarithms
  float lowest_amount = 0;
  float bend = 0, steepening = 0;
  float intercept = 0, slope = 1;
};

}  // namespace pfnrt
