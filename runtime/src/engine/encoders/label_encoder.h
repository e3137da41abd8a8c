// Adds a training row's label to a token: a class's row of a table, or a linear map of a number.
#pragma once

#include "engine/blocks/layers.h"

namespace pfnrt::native {

class LabelEncoder {
 public:
  // A regression has no classes. The table is copied, as a large one may leave memory.
  LabelEncoder(const Weights& stage, size_t classes, size_t width, bool normed)
      : classes_(classes), width_(width), bias_(stage.tensor("label.bias", width)) {
    const Weights map = stage / "label";
    const size_t count = (classes ? classes : 1) * width;
    const auto held = map.hold_weight();
    const float* const table = map.tensor("weight", count);
    table_.assign(table, table + count);
    if (normed) norm_.emplace(stage / "label_norm", width);
  }

  void add(float label, float* token) const {
    const bool is_class = label >= 0 && label < float(classes_);
    const float* const weight = &table_[(is_class ? size_t(label) : 0) * width_];
    const float amount = classes_ ? 1 : label;
    thread_local cpu::Buffer<float> memory;
    const Rows vector{memory.reserve(width_), width_};
    for (size_t c = 0; c < width_; ++c) vector[0][c] = amount * weight[c] + bias_[c];
    if (norm_) norm_->apply(vector, 1, vector);
    for (size_t c = 0; c < width_; ++c) token[c] += vector[0][c];
  }

 private:
  size_t classes_, width_;
  const float* bias_;
  std::vector<float> table_;
  std::optional<Norm> norm_;
};

}  // namespace pfnrt::native
