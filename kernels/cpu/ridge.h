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

// The same for one output, if only the first rows have duals: the subset of regressors. `kernel` is
// n × centres, a multiple of kColumnGrain, and is overwritten. It leaves out single rows, and costs
// 6n · centres².
RidgeSolution solve_on_centres(const Target& target, Rows kernel, size_t centres, float penalty,
                               std::span<const float> targets, std::span<const float> weights);

}  // namespace pfnrt::cpu
