// A model's weights, packed for one instruction set and precision.
#pragma once

#include "cpu/matrix.h"
#include "engine/model.h"

namespace pfnrt {

struct Linear {
  // `scale` multiplies the map's result.
  Linear(const Layer& layer, const cpu::Target& target, cpu::Format format, float scale = 1);

  cpu::Matrix weight;
  std::vector<float> bias;
};

struct PackedBlock {
  Linear query, key, value, output, expand, contract;
  Layer norm1, norm2;
};

class PackedNetwork {
 public:
  // Packs the model, unless another engine already holds it in this form.
  static std::shared_ptr<const PackedNetwork> shared(const std::shared_ptr<const Model>& model,
                                                     const cpu::Target& isa, cpu::Format precision);

  PackedNetwork(const Architecture& model, const cpu::Target& isa, cpu::Format precision);

  const cpu::Target& target;
  const cpu::Format format;
  const Sizes sizes;
  // The first and last maps are small and sensitive, so they stay in float32.
  const Linear embed, head, readout;
  std::vector<PackedBlock> blocks;
};

}  // namespace pfnrt
