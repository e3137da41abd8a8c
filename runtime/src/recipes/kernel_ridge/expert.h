// One kernel ridge regression on the centred one-hot labels.
#pragma once

#include "cpu/ridge.h"
#include "recipes/kernel_ridge/features.h"

namespace pfnrt {

enum class Kernel { linear, gaussian, laplace };

struct ExpertDesign {
  Kernel kernel;
  Form form;
  float weight_power;  // features are weighted by this power of the weights given
  float sharpness;     // the distance between a typical pair of training rows
  float penalty;
};

struct ExpertData {
  const cpu::Target& target;
  cpu::ConstRows forms[2];  // rows × features, by Form
  cpu::ConstRows targets;   // rows × classes
  size_t rows, features, classes;
  // A Gaussian's |x - y|² as the product of (x, 1, |x|²) and (-2y, |y|², 1): half the operations,
  // and other rounding.
  bool expands_squares = false;
  cpu::RidgeRows ridge_rows = {};
};

// Fitting costs n²·features + 2n³/3, and scoring a row n·features.
class Expert {
 public:
  Expert(const ExpertDesign& design, const ExpertData& data, std::span<const float> weights);

  // The training rows are not stored with each expert: `data` has them again, but not its targets.
  Expert(const ExpertDesign& design, const ExpertData& data, RecordReader& record);
  void write(RecordWriter& record) const { record(scales_, solution_); }

  // rows × classes: each training row's score from a fit to the other groups. Moves them out.
  std::vector<float> take_left_out() { return std::move(left_out_); }

  // For a Gaussian expert, how steeply its scores follow each of its weighted features.
  std::vector<float> slopes(const ExpertData& data) const;

  // At most kRecipeRows.
  void score(const cpu::ConstRows forms[2], size_t count, cpu::Rows out) const;

 private:
  size_t axes() const { return scales_.size() + (design_.kernel == Kernel::linear); }
  size_t padded_rows() const {
    return cpu::divide_up(known_.columns, cpu::kColumnGrain) * cpu::kColumnGrain;
  }
  float* duals(size_t c) const { return duals_.data() + c * padded_rows(); }
  cpu::Rows place(const cpu::ConstRows forms[2], size_t count, cpu::Buffer<float>& memory) const;
  void keep_known(cpu::ConstRows points, size_t count);
  void keep_duals(const ExpertData& data, cpu::ConstRows points);
  void compare(cpu::ConstRows points, size_t count, size_t known, cpu::Rows out) const;

  const cpu::Target& target_;
  ExpertDesign design_;
  bool expands_squares_;
  size_t classes_;
  std::vector<float> scales_;
  cpu::Matrix known_;  // axes × training rows
  std::vector<float> left_out_;
  std::vector<float> solution_;  // rows × classes: the duals, as they are stored
  // Classes × rows, padded with zeros. A packed product would compute a whole panel of classes.
  cpu::Buffer<float> duals_;
  cpu::Matrix coefficients_;  // axes × classes: all that a linear kernel needs
};

}  // namespace pfnrt
