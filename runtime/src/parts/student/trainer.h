// Trains a student on rows that a teacher has scored.
#pragma once

#include <span>

#include "parts/student/parameters.h"
#include "workers.h"

namespace pfnrt::student {

// With cross_entropy, the targets are probabilities and the scores their logits.
enum class Loss { cross_entropy, huber };

struct Plan {
  size_t width, hidden_layers;  // the width is a multiple of cpu::kColumnGrain
  size_t steps, batch;          // the batch is a multiple of kShardRows
  uint64_t seed;
  // For a monotone student, and otherwise empty. As a lookup moves in its direction (1 or -1, and 0
  // for a free one), no output moves against its sign (1 or -1).
  std::vector<float> directions = {}, output_signs = {};
};

// The result does not depend on the number of threads: they share out a batch's rows to find its
// gradients, and then the parameters to apply them, so no sum ever spans two threads.
class Trainer {
 public:
  static constexpr size_t kShardRows = 48;

  // `targets` has the same number of values for each row of `features`.
  Trainer(std::vector<Lookup> lookups, const Table& features, std::vector<float> targets, Loss loss,
          const Plan& plan);

  // Takes up to `steps` more of the plan's steps.
  void advance(size_t steps, const Workers& workers);

  // As a file would hold them, with each output multiplied by its scale and then shifted.
  Weights weights(std::span<const float> scales, std::span<const float> shifts) const;

 private:
  void add_embeddings(const Table& features);
  void draw_batch();
  void propagate(size_t first);
  void learn(size_t piece, Step step);

  std::vector<Lookup> lookups_;
  std::vector<float> targets_;  // examples × outputs
  Loss loss_;
  Plan plan_;
  size_t outputs_, taken_ = 0;
  const cpu::Target& target_;
  Random random_;

  std::vector<cpu::Blend> blends_;  // examples × lookups
  std::vector<uint32_t> order_, batch_;
  size_t drawn_ = 0;  // of order_

  std::vector<uint32_t> first_rows_;  // of each lookup in the table, and then the table's length
  cpu::Buffer<float> table_;
  std::vector<Embedding> embeddings_;
  Parameters bias_;
  std::vector<Dense> layers_;

  std::vector<cpu::Blend> batch_blends_;  // lookups × batch, each from its lookup's first row
  // For each layer's input and for the scores: batch × width values, and their gradients.
  std::vector<cpu::Buffer<float>> values_, slopes_;
};

}  // namespace pfnrt::student
