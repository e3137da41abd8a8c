// Adds a training row's label to a token: a class's row of a table, or a linear map of a number.
#pragma once

#include "engine/blocks/weights.h"

namespace pfnrt::native {

class LabelEncoder {
 public:
  // A regression has no classes. The table is copied, as a large one may leave memory.
  LabelEncoder(const Weights& map, size_t classes, size_t width)
      : classes_(classes), width_(width), bias_(map.tensor("bias", width)) {
    const size_t count = (classes ? classes : 1) * width;
    const float* const table = map.tensor("weight", count);
    table_.assign(table, table + count);
  }

  void add(float label, float* token) const {
    const bool is_class = label >= 0 && label < float(classes_);
    const float* const weight = &table_[(is_class ? size_t(label) : 0) * width_];
    const float amount = classes_ ? 1 : label;
    for (size_t c = 0; c < width_; ++c) token[c] += amount * weight[c] + bias_[c];
  }

 private:
  size_t classes_, width_;
  const float* bias_;
  std::vector<float> table_;
};

}  // namespace pfnrt::native
