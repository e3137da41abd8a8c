#include "recipes/gaussian_process/shares.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace pfnrt {
namespace {

// Even shares are trusted as much as this many rows.
constexpr double kEvenShareRows = 80;
// A process was tuned on the rows that it leaves out, so its errors on new rows are larger than
// theirs, by about the share kOptimism × √features / rows.
constexpr double kOptimism = 1.5;
// No row counts for more than an error of this many times the usual size.
constexpr double kLargestError = 2.5;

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

}  // namespace

Parts learn_shares(std::span<const Parts> held_out, std::span<const float> targets,
                   std::span<const float> weights, size_t features) {
  const auto has_hint = [](const Parts& row) { return std::isfinite(row[kHint]); };
  const size_t parts = kProcesses + std::ranges::any_of(held_out, has_hint);
  const double growth = 1 + kOptimism * std::sqrt(double(features)) / double(held_out.size());
  std::vector<Errors> errors;
  std::vector<double> counted;
  for (size_t i = 0; i < held_out.size(); ++i) {
    if (parts > kProcesses && !has_hint(held_out[i])) continue;
    counted.push_back(weights[i]);
    Errors& row = errors.emplace_back();
    for (size_t p = 0; p < parts; ++p)
      row[p] = (held_out[i][p] - targets[i]) * (p == kHint ? 1 : growth);
  }
  Products products = error_products(errors, counted);
  const double rows = std::accumulate(counted.begin(), counted.end(), 0.0);
  double least_error = products[0][0];
  for (size_t p = 0; p < parts; ++p) least_error = std::min(least_error, products[p][p]);
  for (size_t p = 0; p < parts; ++p) products[p][p] += kEvenShareRows * least_error / rows + 1e-12;
  Parts shares = {};
  std::ranges::copy(best_shares(products, parts), shares.begin());
  return shares;
}

}  // namespace pfnrt
