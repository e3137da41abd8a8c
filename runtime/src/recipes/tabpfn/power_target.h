// Half of a regression's members see the targets after a standardised Yeo-Johnson transform.
#pragma once

#include "io/records.h"
#include "task/buckets.h"

namespace pfnrt::tabpfn {

// In place: each becomes exp(logit), and their total 1.
void softmax(std::span<float> logits);

class PowerTarget {
 public:
  PowerTarget(std::span<const double> targets, std::span<const float> borders);
  PowerTarget(RecordReader& record, std::span<const float> borders);
  void write(RecordWriter& record) const;

  double operator()(double target) const;

  // In place: from the logits of the transformed target's buckets to the probabilities of the
  // target's own.
  void to_probabilities(std::span<float> logits) const;

 private:
  void place_borders(std::span<const float> borders);

  double lambda_, mean_ = 0, deviation_ = 1;
  size_t first_ = 0, end_ = 0;       // the buckets whose borders both have an inverse
  std::vector<BucketPlace> places_;  // of the target's inner borders, among those buckets
};

}  // namespace pfnrt::tabpfn
