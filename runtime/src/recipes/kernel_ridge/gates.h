// A class's logit is a weighted sum of terms that are made from the experts' scores. Gates move the
// weights from an even mix. The network gives them row by row, or one set is fitted to the table.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace pfnrt {

constexpr size_t kExperts = 6, kGates = 2 * kExperts + 1;

// For each expert's score, for each one's logarithm, and for the class's frequency.
using Gates = std::array<float, kGates>;
constexpr float kEvenScoreWeight = 0.25f, kEvenLogWeight = 0.5f;

inline bool is_shut(const Gates& gates, size_t expert) {
  return gates[expert] == -kEvenScoreWeight && gates[kExperts + expert] == -kEvenLogWeight;
}

// Of one class in one row.
struct GateTerms {
  // `scores` are the experts' for the class, which is `frequency` of the training rows.
  GateTerms(const std::array<float, kExperts>& scores, float frequency);

  float logit(const Gates& gates) const;

  Gates values;
};

struct HeldOutTerms {
  std::vector<GateTerms> terms;  // rows × classes
  std::span<const uint32_t> labels;
  std::span<const float> weights;  // one for each row, or none
};

// A penalised logistic regression. It shuts out each of the `costly` experts that the rest can do
// without.
Gates fit_gates(const HeldOutTerms& rows, std::span<const size_t> costly);

}  // namespace pfnrt
