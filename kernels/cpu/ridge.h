// The linear algebra of kernel ridge regression.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/matrix.h"

namespace pfnrt::cpu {

// The solver reads the matrix in square blocks of this size, on and below the diagonal.
constexpr size_t kRidgeBlock = 96;

// Either may be empty: then the rows weigh 1, or each is a group of its own.
struct RidgeRows {
  std::span<const float> weights;  // positive; a row's penalty is divided by its weight
  std::span<const uint32_t> groups;
};

struct RidgeSolution {
  std::vector<float> duals;     // n × outputs: (K + penalty · I)⁻¹ · targets
  std::vector<float> left_out;  // n × outputs: each row's prediction by a fit to the other groups
};

// Costs 2n³/3 operations, and overwrites the n × n `kernel`.
RidgeSolution solve_ridge(const Target& target, Rows kernel, size_t n, float penalty,
                          ConstRows targets, size_t outputs, RidgeRows rows = {});

}  // namespace pfnrt::cpu
