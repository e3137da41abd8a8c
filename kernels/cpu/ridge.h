// The linear algebra of kernel ridge regression.
#pragma once

#include <vector>

#include "cpu/matrix.h"

namespace pfnrt::cpu {

// The solver reads the matrix in square blocks of this size, on and below the diagonal.
constexpr size_t kRidgeBlock = 96;

struct RidgeSolution {
  std::vector<float> duals;     // n × outputs: (K + penalty · I)⁻¹ · targets
  std::vector<float> left_out;  // n × outputs: each row's prediction by a fit to the other rows
};

// Costs 2n³/3 operations, and overwrites the n × n `kernel`.
RidgeSolution solve_ridge(const Target& target, Rows kernel, size_t n, float penalty,
                          ConstRows targets, size_t outputs);

}  // namespace pfnrt::cpu
