#include "recipes/kernel_ridge/gates.h"

#include <algorithm>
#include <cmath>

#include "cpu/dispatch.h"
#include "cpu/ridge.h"
#include "recipes/recipe.h"

namespace pfnrt {
namespace {

constexpr size_t kMostNewtonSteps = 12;
constexpr float kLongestStep = 1, kLastStep = 0.05f;  // of any gate; a longer one could diverge
// These are in the log loss of all rows together. Two more gates gain about 1 by chance.
constexpr float kGatePenalty = 3, kLeastExpertGain = 2;

// The log loss, and its first and second derivatives in the gates.
struct Loss {
  Loss(const HeldOutTerms& rows, const Gates& gates) {
    const size_t classes = rows.terms.size() / rows.labels.size();
    for (size_t i = 0; i < rows.labels.size(); ++i)
      add({&rows.terms[i * classes], classes}, gates, rows.labels[i],
          rows.weights.empty() ? 1 : rows.weights[i]);
  }

  void add(std::span<const GateTerms> row, const Gates& gates, size_t label, float weight) {
    float odds[kMaxClasses] = {}, total = 0;
    for (size_t c = 0; c < row.size(); ++c) odds[c] = row[c].logit(gates);
    const float largest = *std::max_element(odds, odds + row.size()), own = odds[label];
    for (size_t c = 0; c < row.size(); ++c) total += odds[c] = std::exp(odds[c] - largest);
    value += weight * (std::log(total) + largest - own);
    Gates mean = {};
    for (size_t c = 0; c < row.size(); ++c)
      for (size_t g = 0; g < kGates; ++g) mean[g] += odds[c] / total * row[c].values[g];
    for (size_t c = 0; c < row.size(); ++c) {
      Gates excess;
      for (size_t g = 0; g < kGates; ++g) excess[g] = row[c].values[g] - mean[g];
      for (size_t g = 0; g < kGates; ++g) {
        if (c == label) slopes[g] -= weight * excess[g];
        const float factor = weight * odds[c] / total * excess[g];
        for (size_t h = 0; h < kGates; ++h) curvatures[g][h] += factor * excess[h];
      }
    }
  }

  double value = 0;
  Gates slopes = {};
  float curvatures[kGates][kGates] = {};
};

// Newton's method, on the gates that are not shut. Returns the log loss before its last step.
double improve(const HeldOutTerms& rows, Gates& gates) {
  for (size_t step = 1;; ++step) {
    Loss loss(rows, gates);
    for (size_t g = 0; g < kGates; ++g) {
      loss.slopes[g] += kGatePenalty * gates[g];
      if (g == kGates - 1 || !is_shut(gates, g % kExperts)) continue;
      loss.slopes[g] = 0;
      for (size_t h = 0; h < kGates; ++h) loss.curvatures[g][h] = loss.curvatures[h][g] = 0;
    }
    const auto solution = cpu::solve_ridge(cpu::select_target(), {loss.curvatures[0], kGates},
                                           kGates, kGatePenalty, {loss.slopes.data(), 1}, 1);
    const std::vector<float>& moves = solution.duals;
    const float longest = std::max(std::ranges::max(moves), -std::ranges::min(moves));
    for (size_t g = 0; g < kGates; ++g)
      gates[g] -= moves[g] / std::max(longest / kLongestStep, 1.0f);
    if (longest < kLastStep || step == kMostNewtonSteps) return loss.value;
  }
}

}  // namespace

GateTerms::GateTerms(const std::array<float, kExperts>& scores, float frequency) {
  for (size_t e = 0; e < kExperts; ++e) {
    // Ridge scores go below zero; this keeps them positive and in order.
    const double raw = scores[e] + frequency;
    const double positive = std::max(raw + std::sqrt(raw * raw + 0.04 * frequency), 1e-6) / 2;
    values[e] = scores[e];
    values[kExperts + e] = std::log(float(positive)) / 4;
  }
  values.back() = std::log(frequency) / 4;
}

float GateTerms::logit(const Gates& gates) const {
  float sum = 0;
  for (size_t g = 0; g < kGates; ++g)
    sum += (gates[g] + (g < kExperts ? kEvenScoreWeight : kEvenLogWeight)) * values[g];
  return sum;
}

Gates fit_gates(const HeldOutTerms& rows, std::span<const size_t> costly) {
  Gates gates = {};
  double loss = improve(rows, gates);
  for (const size_t expert : costly) {
    Gates without = gates;
    without[expert] = -kEvenScoreWeight;
    without[kExperts + expert] = -kEvenLogWeight;
    if (const double raised = improve(rows, without); raised < loss + kLeastExpertGain) {
      gates = without;
      loss = raised;
    }
  }
  return gates;
}

}  // namespace pfnrt
