// The scale on which the errors of amounts are described: asinh(amount / quantile_unit), which is a
// logarithm that takes zeros, standardised.
#pragma once

#include "recipes/gaussian_process/stack.h"

namespace pfnrt {

class AmountScale {
 public:
  // From the logarithms that a stack of amounts gives.
  AmountScale(const Amounts& amounts, std::span<const Estimate> held_out, const Targets& targets);
  explicit AmountScale(RecordReader& record);
  void fields(auto& record) {
    record(mean_unit_, quantile_unit_, centre_, deviation_, intercept_, slope_);
  }

  float of_amount(double amount) const;
  float expected(float log_mean) const;
  void convert(Estimate& estimate) const;

  // From values on this scale, the scores of a Task that has the same units.
  float mean_score(float estimate) const;
  // Past `highest`, a quantile grows as a line, not as an exponential.
  float quantile_score(float quantile, float highest) const;

 private:
  float mean_unit_, quantile_unit_, centre_ = 0, deviation_ = 1;
  // The network knows errors of mean zero, and on this scale most amounts lie below their mean. So
  // an estimate is not its mean's value, but this line in it.
  float intercept_ = 0, slope_ = 1;
};

}  // namespace pfnrt
