#include "recipes/gaussian_process/error_scale.h"

#include <cmath>
#include <numeric>
#include <vector>

namespace pfnrt {
namespace {

constexpr size_t kSweeps = 4;
constexpr double kLeastSquaredT = 3.5;  // of a term that is not taken for chance

double inner(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double take_out_mean(std::span<double> values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
  for (double& value : values) value -= mean;
  return mean;
}

struct Term {
  std::vector<double> values;  // centred
  double mean = 0, coefficient = 0;

  // One step of coordinate descent on `rest`, which is what all the terms leave.
  void refit(std::span<double> rest) {
    const double length = inner(values, values) + 1e-9;
    const double best = coefficient + inner(values, rest) / length;
    const double squared_t =
        best * best * length * double(rest.size()) / (inner(rest, rest) + 1e-9);
    const double shrunk = squared_t > kLeastSquaredT ? best * (1 - kLeastSquaredT / squared_t) : 0;
    for (size_t i = 0; i < rest.size(); ++i) rest[i] -= (shrunk - coefficient) * values[i];
    coefficient = shrunk;
  }
};

}  // namespace

ErrorScale ErrorScale::learn(std::span<const DirectFeatures> rows,
                             std::span<const double> log_sizes) {
  std::vector<Term> terms(2 * kDirectFeatures);  // the features, and then their squares
  for (const DirectFeatures& row : rows) {
    for (size_t j = 0; j < kDirectFeatures; ++j) {
      terms[j].values.push_back(row[j]);
      terms[kDirectFeatures + j].values.push_back(double(row[j]) * row[j]);
    }
  }
  for (Term& term : terms) term.mean = take_out_mean(term.values);
  std::vector<double> rest(log_sizes.begin(), log_sizes.end());
  take_out_mean(rest);
  for (size_t sweep = 0; sweep < kSweeps; ++sweep)
    for (Term& term : terms) term.refit(rest);

  ErrorScale error_scale = {};
  for (size_t j = 0; j < kDirectFeatures; ++j) {
    error_scale.slopes[j] = float(terms[j].coefficient);
    error_scale.curvatures[j] = float(terms[kDirectFeatures + j].coefficient);
  }
  for (const Term& term : terms) error_scale.constant -= float(term.coefficient * term.mean);
  float squares = 0;
  for (const DirectFeatures& row : rows) squares += error_scale.at(row) * error_scale.at(row);
  error_scale.deviation = std::sqrt(squares / float(rows.size()));
  return error_scale;
}

float ErrorScale::at(const DirectFeatures& row) const {
  float sum = constant;
  for (size_t j = 0; j < kDirectFeatures; ++j) sum += (slopes[j] + curvatures[j] * row[j]) * row[j];
  return sum;
}

}  // namespace pfnrt
