// Four Gaussian processes and another model's hint, averaged with the weights that suit their
// held-out predictions best.
#pragma once

#include <array>

#include "recipes/gaussian_process/forms.h"
#include "recipes/gaussian_process/local_processes.h"

namespace pfnrt {

constexpr size_t kProcesses = 4;

// What the stack says of one row.
struct Estimate {
  std::array<float, kProcesses + 1> parts;  // the last is the hint
  float value;
  float disagreement;  // the parts' weighted deviation from the value
  float excess;        // see FormMaker
};

// The training rows' targets, with weights whose mean is 1, and a group for every row.
struct Targets {
  explicit Targets(const Sample& sample);

  std::vector<float> values, weights;
  std::vector<uint32_t> groups;
};

class Stack {
 public:
  // `held_out` gets each training row's estimate from the other groups. Hints may be NaN or absent.
  Stack(const FormMaker& maker, const Forms& forms, const Targets& targets,
        std::span<const double> hints, std::vector<Estimate>& held_out, const Workers& workers);
  Stack(RecordReader& record, const FormMaker& maker);
  void write(RecordWriter& record) const;

  size_t rows() const { return processes_[0]->rows(); }

  // At most kRecipeRows. `hints` may be null.
  void predict(const FormMaker& maker, const Forms& forms, const float* hints, size_t count,
               Estimate* out) const;

 private:
  // A logarithm that shortens the target's longer tail, for effects that multiply.
  struct Warp {
    float side, origin, centre, scale, highest;

    static Warp learn(std::span<const float> targets);
    float apply(float target) const;
    float undo(float warped) const;
  };
  using Shares = std::array<float, kProcesses + 1>;

  static Shares learn_shares(std::span<const Estimate> held_out, const Targets& targets,
                             size_t features);
  void combine(Estimate& estimate) const;

  Warp warp_;
  Shares shares_;
  std::optional<LocalProcesses> processes_[kProcesses];
};

}  // namespace pfnrt
