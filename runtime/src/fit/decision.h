// How a classifier's probabilities become a label.
#pragma once

#include <optional>
#include <span>

#include "io/records.h"

namespace pfnrt {

struct Decision {
  // For a fit that was given none. The last class is the positive one.
  static Decision plain(size_t classes) { return {uint32_t(classes ? classes - 1 : 0)}; }
  void fields(auto& record) { record(positive, is_named, threshold); }
  void validate(size_t classes) const;

  // The positive class if its probability reaches the threshold, and otherwise the likeliest other
  // class. With no threshold, the likeliest of all. Of equals, the first.
  uint32_t choose(std::span<const float> probabilities) const;

  uint32_t positive = 0;
  bool is_named = false;  // whether the user chose the positive class
  std::optional<double> threshold = {};
};

// The positive class where none is named. Of equals, the last.
uint32_t rarest_class(std::span<const double> class_totals);

}  // namespace pfnrt
