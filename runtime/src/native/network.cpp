#include "native/network.h"

#include <cmath>

namespace pfnrt {

Linear::Linear(const Layer& layer, const cpu::Target& target, cpu::Format format, float scale)
    : bias(layer.bias, layer.bias + layer.outputs) {
  std::vector<float> scaled(layer.weight, layer.weight + layer.inputs * layer.outputs);
  for (float& value : scaled) value *= scale;
  for (float& value : bias) value *= scale;
  weight = {target, format,
            cpu::as_is({scaled.data(), layer.outputs}, layer.inputs, layer.outputs)};
}

PackedNetwork::PackedNetwork(const Model& model, const cpu::Target& isa, cpu::Format precision)
    : target(isa),
      format(precision),
      sizes(model.sizes),
      embed(model.embed, target, cpu::Format::float32),
      head(model.head, target, format),
      readout(model.readout, target, cpu::Format::float32) {
  const auto pack = [&](const Layer& layer, float scale = 1) {
    return Linear(layer, target, format, scale);
  };
  const float score_scale = 1 / std::sqrt(float(sizes.width / sizes.heads));
  for (const BlockWeights& block : model.blocks)
    blocks.push_back({pack(block.query, score_scale), pack(block.key), pack(block.value),
                      pack(block.output), pack(block.expand), pack(block.contract), block.norm1,
                      block.norm2});
}

}  // namespace pfnrt
