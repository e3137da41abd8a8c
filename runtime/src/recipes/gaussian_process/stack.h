// Four Gaussian processes and another model's hint, averaged with the weights that suit their
// held-out predictions best. For amounts, it is the logarithms of their means that are averaged.
#pragma once

#include "recipes/gaussian_process/forms.h"
#include "recipes/gaussian_process/local_processes.h"
#include "recipes/gaussian_process/shares.h"
#include "recipes/gaussian_process/tweedie.h"

namespace pfnrt {

// What the stack says of one row.
struct Estimate {
  Parts parts;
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
  Stack(const FormMaker& maker, const Forms& forms, const Targets& targets, const Sample& sample,
        std::vector<Estimate>& held_out, const Workers& workers);
  Stack(RecordReader& record, const FormMaker& maker);
  void write(RecordWriter& record) const;

  bool has_amounts() const { return !links_.empty(); }
  size_t centres() const { return processes_[0]->centres(); }
  float tree_weight() const { return shares_[kHint]; }

  // At most kRecipeRows. `hints` may be null. Unless `all_parts` are wanted, those that a row's
  // value does not depend on are left out, and the value is the same to the bit.
  void predict(const FormMaker& maker, const Forms& forms, const float* hints, size_t count,
               bool all_parts, Estimate* out) const;

 private:
  // A logarithm that shortens the target's longer tail, for effects that multiply.
  struct Warp {
    float side, origin, centre, scale, highest;

    static Warp learn(std::span<const float> targets);
    float apply(float target) const;
    float undo(float warped) const;
    void remove_bias(std::span<const float> warped, const Targets& targets);
    void fields(auto& record) { record(side, origin, centre, scale, highest); }
  };
  struct Training;

  void fit_process(size_t p, Training& training, std::span<const float> targets,
                   std::span<const float> weights);
  std::vector<Parts> held_out_parts(const Training& training) const;
  void learn_numbers(Training& training);
  void learn_amounts(Training& training, const Amounts& amounts);
  float part_of(size_t p, float output) const;
  size_t steady() const;
  bool counts(size_t p, bool is_unusual) const;
  void restrain_whitened(Parts& parts) const;
  Estimate average(Parts parts, float excess) const;
  Estimate combine(const Parts& parts, FormMaker::Excess excess) const;

  Warp warp_ = {};
  Parts shares_ = {};
  // Of amounts only: for each part, and last for their average.
  std::vector<LogMean> links_;
  float quantile_unit_ = 0, log_highest_ = 0, log_variance_ = 1;
  bool is_multiplicative_ = false;  // whether effects multiply, rather than add
  std::optional<LocalProcesses> processes_[kProcesses];
};

}  // namespace pfnrt
