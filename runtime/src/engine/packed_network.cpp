#include "engine/packed_network.h"

#include <cmath>
#include <mutex>
#include <tuple>

namespace pfnrt {

Linear::Linear(const Layer& layer, const cpu::Target& target, cpu::Format format, float scale)
    : bias(layer.bias, layer.bias + layer.outputs) {
  std::vector<float> scaled(layer.weight, layer.weight + layer.inputs * layer.outputs);
  for (float& value : scaled) value *= scale;
  for (float& value : bias) value *= scale;
  weight = {target, format,
            cpu::as_is({scaled.data(), layer.outputs}, layer.inputs, layer.outputs)};
}

std::shared_ptr<const PackedNetwork> PackedNetwork::shared(
    const std::shared_ptr<const Model>& model, const cpu::Target& isa, cpu::Format precision) {
  // An engine keeps its model alive, so no other model can have the address in a live entry.
  using Key = std::tuple<const Model*, const cpu::Target*, cpu::Format>;
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<const PackedNetwork>> in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& entry = in_use[{model.get(), &isa, precision}];
  auto network = entry.lock();
  if (!network)
    entry = network = std::make_shared<PackedNetwork>(model->architecture, isa, precision);
  return network;
}

PackedNetwork::PackedNetwork(const Architecture& model, const cpu::Target& isa,
                             cpu::Format precision)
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
