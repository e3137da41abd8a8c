// What a student knows, apart from how it is run or trained.
#pragma once

#include <vector>

#include "parts/student/lookup.h"

namespace pfnrt::student {

constexpr size_t kMostLayers = 3, kMostWidth = 1024;

struct Layer {
  std::vector<float> weights;  // outputs × inputs
  std::vector<float> bias;     // outputs
};

// hidden = relu(bias + each lookup's blend of table rows). The layers follow, with relu between.
struct Weights {
  std::vector<Lookup> lookups;
  std::vector<float> table;  // each lookup's rows in turn × width
  std::vector<float> bias;   // width
  std::vector<Layer> layers;

  size_t width() const { return bias.size(); }
  size_t outputs() const { return layers.back().bias.size(); }

  // Files hold each matrix as 16-bit multiples of one step, so writing rounds it, once.
  void write(RecordWriter& out) const;
  static Weights read(RecordReader& in);
};

}  // namespace pfnrt::student
