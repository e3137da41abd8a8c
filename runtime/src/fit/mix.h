// How the network's scores and a part's become the fit's.
#pragma once

#include "io/records.h"
#include "task/task.h"

namespace pfnrt {

// scores = network_share × the network's + part_share × the part's + offsets.
// A regression's network takes the part's one score as an input instead.
struct Mix {
  void fields(auto& record) {
    record(network_share, part_share, offsets, reliance, prior);
    if (record.version() >= 3) record(large_shift, large_score);
  }

  // For one row. Either of `network` and `part` may be null.
  void apply(const float* network, const float* part, float* scores) const;

  // Moves a row's scores towards `prior`, as far as it lacks features that the fit relies on.
  void allow_for_gaps(const Task& task, const double* features, float* scores) const;

  float network_share = 1, part_share = 0;
  std::vector<float> offsets = {};  // one for each of the task's scores
  // Both or neither. For each slot that had no gap in training, its share of what was learnt; and
  // the scores of a model that knows no feature.
  std::vector<float> reliance = {}, prior = {};
  // The first score x then gains large_shift · logistic(x - large_score). This sets the total of
  // amounts right by the large ones, which make it up, and leaves the small ones as they are.
  float large_shift = 0, large_score = 0;
};

}  // namespace pfnrt
