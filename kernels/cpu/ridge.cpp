#include "cpu/ridge.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace pfnrt::cpu {
namespace {

// For one diagonal block A = L·Lᵀ, returns L⁻ᵀ (size × size). No pivot of a kernel plus a penalty
// is below that penalty, except through rounding.
std::vector<float> invert_block(ConstRows block, size_t size, float penalty) {
  // Row operations that turn A into Lᵀ turn the identity into L⁻¹. Row i holds L⁻¹ up to the
  // diagonal and A after it.
  std::vector<double> rows(size * size), pivots(size);
  for (size_t i = 0; i < size; ++i) {
    pivots[i] = double(block[i][i]) + penalty;
    rows[i * size + i] = 1;
    for (size_t j = i + 1; j < size; ++j) rows[i * size + j] = block[j][i];
  }
  std::vector<float> inverse(size * size);
  for (size_t i = 0; i < size; ++i) {
    const double* row = &rows[i * size];
    const double pivot = std::max(pivots[i], 0.5 * penalty);
    for (size_t below = i + 1; below < size; ++below) {
      double* other = &rows[below * size];
      const double factor = row[below] / pivot;
      pivots[below] -= factor * row[below];
      for (size_t j = 0; j <= i; ++j) other[j] -= factor * row[j];
      for (size_t j = below + 1; j < size; ++j) other[j] -= factor * row[j];
    }
    const double scale = 1 / std::sqrt(pivot);
    for (size_t j = 0; j <= i; ++j) inverse[j * size + i] = float(row[j] * scale);
  }
  return inverse;
}

// Replaces A = matrix + penalty · I with the upper triangle U for which A⁻¹ = U·Uᵀ.
// This is a right-looking Cholesky factorisation of A stacked on the identity, whose rows become U.
// They fit above the diagonal while what is left of A lies below it.
void invert_factor(const Target& target, Rows matrix, size_t n, float penalty) {
  std::vector<float> memory(n * kRidgeBlock);
  const Rows panel{memory.data(), kRidgeBlock};
  for (size_t first = 0; first < n; first += kRidgeBlock) {
    const size_t size = std::min(kRidgeBlock, n - first), next = first + size;
    const auto block = invert_block(matrix.from(first, first), size, penalty);
    const Matrix inverse(target, Format::float32, as_is({block.data(), size}, size, size));
    for (size_t i = first; i < next; ++i) {
      std::fill(matrix[i] + first, matrix[i] + n, 0.0f);
      matrix[i][i] = 1;
    }
    for (size_t i = 0; i < n; i += kRidgeBlock)
      inverse.multiply(matrix.from(i, first), std::min(kRidgeBlock, n - i), panel.from(i));
    for (size_t i = 0; i < n; ++i)
      for (size_t j = 0; j < size; ++j) matrix[i][first + j] = i < next ? panel[i][j] : 0;
    if (next == n) return;

    const Matrix below(target, Format::float32, transposed(panel.from(next), n - next, size));
    for (float& value : memory) value = -value;
    for (size_t i = 0; i < n; i += kRidgeBlock) {
      const size_t count = std::min(kRidgeBlock, n - i), end = i < next ? n : i + count;
      below.slice(0, end - next)
          .multiply(panel.from(i), count, matrix.from(i, next), Finish::accumulate);
    }
  }
}

// Adds to the diagonal what each row's penalty exceeds the smallest by, and returns the smallest.
float spread_penalty(Rows kernel, float penalty, std::span<const float> weights) {
  if (weights.empty()) return penalty;
  const float smallest = penalty / std::ranges::max(weights);
  for (size_t i = 0; i < weights.size(); ++i) kernel[i][i] += penalty / weights[i] - smallest;
  return smallest;
}

// A fit without the `members` misses their targets by (their block of A⁻¹)⁻¹ · their duals.
void leave_group_out(const Target& target, ConstRows factor, size_t n,
                     const std::vector<size_t>& members, ConstRows targets, size_t outputs,
                     RidgeSolution& solution) {
  const size_t size = members.size();
  std::vector<float> factor_rows(size * n), duals(size * outputs), block(size * size);
  for (size_t i = 0; i < size; ++i) {
    std::copy_n(factor[members[i]], n, &factor_rows[i * n]);
    std::copy_n(&solution.duals[members[i] * outputs], outputs, &duals[i * outputs]);
  }
  const ConstRows gathered{factor_rows.data(), n};
  Matrix(target, Format::float32, transposed(gathered, size, n))
      .multiply(gathered, size, {block.data(), size});
  const float rounding = 1e-6f * block[0];
  const RidgeSolution misses =
      solve_ridge(target, {block.data(), size}, size, rounding, {duals.data(), outputs}, outputs);
  for (size_t i = 0; i < size; ++i)
    for (size_t c = 0; c < outputs; ++c)
      solution.left_out[members[i] * outputs + c] =
          targets[members[i]][c] - misses.duals[i * outputs + c];
}

}  // namespace

RidgeSolution solve_ridge(const Target& target, Rows kernel, size_t n, float penalty,
                          ConstRows targets, size_t outputs, RidgeRows rows) {
  invert_factor(target, kernel, n, spread_penalty(kernel, penalty, rows.weights));
  std::vector<float> projected(outputs * n);  // targetsᵀ · U
  for (size_t i = 0; i < n; ++i) {
    for (size_t c = 0; c < outputs; ++c) {
      const float weight = targets[i][c];
      for (size_t j = i; j < n; ++j) projected[c * n + j] += weight * kernel[i][j];
    }
  }
  RidgeSolution solution{std::vector<float>(n * outputs), std::vector<float>(n * outputs)};
  Matrix(target, Format::float32, transposed({projected.data(), n}, outputs, n))
      .multiply(kernel, n, {solution.duals.data(), outputs});

  for (size_t i = 0; i < n; ++i) {
    double diagonal = 0;  // of A⁻¹
    for (size_t j = i; j < n; ++j) diagonal += double(kernel[i][j]) * kernel[i][j];
    for (size_t c = 0; c < outputs; ++c)
      solution.left_out[i * outputs + c] =
          targets[i][c] - float(solution.duals[i * outputs + c] / diagonal);
  }
  std::map<uint32_t, std::vector<size_t>> groups;
  for (size_t i = 0; i < rows.groups.size(); ++i) groups[rows.groups[i]].push_back(i);
  for (const auto& [group, members] : groups)
    if (members.size() > 1) leave_group_out(target, kernel, n, members, targets, outputs, solution);
  return solution;
}

RidgeSolution solve_on_centres(const Target& target, Rows kernel, size_t centres, float penalty,
                               std::span<const float> targets, std::span<const float> weights) {
  constexpr float kJitter = 1e-3f;  // keeps the duals small enough for float32
  const size_t n = targets.size(), m = centres, stride = padded_stride(m);
  std::vector<float> memory((n + 2 * m) * stride), weighted(m * n);
  const Rows factor{memory.data(), stride}, normal = factor.from(m), basis = normal.from(m);
  const auto multiply = [&](ConstRows left, size_t count, Source right, Rows out) {
    Matrix(target, Format::float32, right).multiply(left, count, out);
  };

  // In a whitened basis this is a linear ridge regression.
  for (size_t i = 0; i < m; ++i) std::copy_n(kernel[i], m, factor[i]);
  invert_factor(target, factor, m, kJitter);
  multiply(kernel, n, as_is(factor, m, m), basis);
  std::vector<float> moments(m);
  for (size_t i = 0; i < n; ++i)
    for (size_t j = 0; j < m; ++j)
      moments[j] += targets[i] * (weighted[j * n + i] = weights[i] * basis[i][j]);
  multiply({weighted.data(), n}, m, as_is(basis, n, m), normal);
  const auto slopes = solve_ridge(target, normal, m, penalty, {moments.data(), 1}, 1).duals;

  RidgeSolution solution;
  for (size_t j = 0; j < m; ++j) solution.duals.push_back(target.dot(factor[j], slopes.data(), m));
  multiply(basis, n, as_is(normal, m, m), kernel);  // `normal` now holds its inverse factor
  for (size_t i = 0; i < n; ++i) {
    const float leverage = weights[i] * target.dot(kernel[i], kernel[i], m);
    const float error = targets[i] - target.dot(basis[i], slopes.data(), m);
    solution.left_out.push_back(targets[i] - error / (1 - leverage));
  }
  return solution;
}

}  // namespace pfnrt::cpu
