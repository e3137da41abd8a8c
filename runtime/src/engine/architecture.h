// A network's sizes, and where each of its tensors lies in a weights file.
#pragma once

#include "io/sections.h"

namespace pfnrt {

struct Sizes {
  uint32_t inputs, width, layers, heads, hidden, outputs;
};

// A linear map has an (inputs × outputs) weight; a norm has one of `outputs` gains.
struct Layer {
  const float* weight;
  const float* bias;
  size_t inputs, outputs;
};

struct BlockWeights {
  Layer query, key, value, output, norm1, expand, contract, norm2;
};

struct Architecture {
  // The layers point into `weights`, which must outlive them.
  explicit Architecture(const Sections& weights);

  Sizes sizes;
  Layer embed, head, readout;
  std::vector<BlockWeights> blocks;
};

}  // namespace pfnrt
