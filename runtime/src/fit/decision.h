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
  void validate(size_t classes) const {
    require(positive < std::max<size_t>(classes, 1), "its positive class does not exist");
    require(!threshold || (classes > 0 && *threshold >= 0 && *threshold <= 1),
            "its threshold is wrong");
  }

  // The positive class if its probability reaches the threshold, and otherwise the likeliest other
  // class. With no threshold, the likeliest of all. Of equals, the first.
  uint32_t choose(std::span<const float> probabilities) const {
    // In float32, as NumPy and ONNX compare the probabilities that they are given.
    if (threshold && probabilities[positive] >= float(*threshold)) return positive;
    uint32_t best = threshold && positive == 0;
    for (uint32_t c = best + 1; c < probabilities.size(); ++c) {
      const bool is_ruled_out = threshold && c == positive;
      if (!is_ruled_out && probabilities[c] > probabilities[best]) best = c;
    }
    return best;
  }

  uint32_t positive = 0;
  bool is_named = false;  // whether the user chose the positive class
  std::optional<double> threshold = {};
};

// The positive class where none is named. Of equals, the last.
inline uint32_t rarest_class(std::span<const double> totals) {
  return uint32_t(totals.rend() - std::min_element(totals.rbegin(), totals.rend()) - 1);
}

}  // namespace pfnrt
