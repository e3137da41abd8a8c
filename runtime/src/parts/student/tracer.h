// Runs a student while keeping every layer's sums, so that the change in its scores from one row to
// another can be traced back to its first layer.
#pragma once

#include <span>

#include "parts/student/weights.h"

namespace pfnrt::student {

// A trace is `stride()` floats: each hidden layer's sums before its ReLU, and then the scores.
struct TracePair {
  const float *from, *to;
};

class Tracer {
 public:
  explicit Tracer(const Weights& weights);

  size_t width() const { return width_; }
  size_t stride() const { return cpu::padded_stride(depth() * width_ + outputs_); }
  size_t products() const;  // for one trace, in either direction
  const float* scores(const float* trace) const { return trace + depth() * width_; }

  // Fills in traces that hold only their first layer's sums.
  void complete(float* traces, size_t count) const;

  // `slopes` has a weight for each score of each pair. Returns a row of `width()` for each pair,
  // whose product with the change in the first layer is exactly the weighted change in the scores.
  // Each ReLU counts with its mean slope between the two traces, as in DeepLIFT's rescale rule
  // (Shrikumar et al., 2017). The result lasts until this thread's next call.
  const float* trace_back(std::span<const TracePair> pairs, const float* slopes) const;

  float dot(const float* a, const float* b) const { return target_.dot(a, b, width_); }

 private:
  size_t depth() const { return forward_.size(); }

  const cpu::Target& target_;
  size_t width_, outputs_;
  std::vector<cpu::Matrix> forward_, backward_;
  std::vector<std::vector<float>> biases_;
};

}  // namespace pfnrt::student
