#include "engine/row_attention/network.h"

namespace pfnrt::row_attention {

Network::Network(const Sections& weights) {
  RecordReader record(weights.at("sizes").view());
  auto& [inputs, width, layers, heads, hidden, outputs] = sizes;
  for (size_t* size : {&inputs, &width, &layers, &heads, &hidden, &outputs})
    *size = record.value<uint32_t>();
  require(width > 0 && layers > 0 && heads > 0 && hidden > 0 && width % heads == 0,
          "its sizes make no network");
  const auto layer = [&](const std::string& name, size_t from, size_t to) {
    return Layer::find(weights, name, from, to);
  };
  embed = layer("embed", inputs, width);
  head = layer("head", width, hidden);
  readout = layer("readout", hidden, outputs);
  for (size_t i = 0; i < layers; ++i) {
    const std::string block = "blocks." + std::to_string(i) + ".";
    blocks.push_back({layer(block + "query", width, width), layer(block + "key", width, width),
                      layer(block + "value", width, width), layer(block + "output", width, width),
                      layer(block + "norm1", 1, width), layer(block + "expand", width, hidden),
                      layer(block + "contract", hidden, width), layer(block + "norm2", 1, width)});
  }
}

std::map<std::string, size_t> Network::named_sizes() const {
  return {{"inputs", sizes.inputs}, {"width", sizes.width},   {"layers", sizes.layers},
          {"heads", sizes.heads},   {"hidden", sizes.hidden}, {"outputs", sizes.outputs}};
}

}  // namespace pfnrt::row_attention
