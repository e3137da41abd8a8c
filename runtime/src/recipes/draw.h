// What TabPFN-3.5's recipe is told of one member. Its package draws members with NumPy's generator,
// so Python makes these: see fitting/tabpfn_members.py.
#pragma once

#include <cstdint>
#include <vector>

namespace pfnrt {

// Each of the ascending `values` becomes its code, and any other `unseen`, which is NaN for a
// category. With no values, a number stays as it is.
struct Coding {
  std::vector<double> values, codes;
  double unseen;
};

struct Draw {
  std::vector<uint32_t> slots;  // the features that it reads
  std::vector<Coding> codings;  // one for each
  std::vector<uint32_t> column_order, class_order;
  bool transforms_target;
  uint32_t fingerprint_bits;  // of the floats whose hash is one more column: 32, 64, or 0 for none
  uint32_t rank_edges;        // the most that a column has
  double outlier_deviations, temperature;
  bool averages_probabilities;
  std::vector<float> borders;  // of a regression's buckets
};

}  // namespace pfnrt
