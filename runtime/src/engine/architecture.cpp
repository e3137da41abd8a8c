#include "engine/architecture.h"

#include "io/records.h"

namespace pfnrt {
namespace {

const float* find_tensor(const Sections& weights, const std::string& name, size_t count) {
  const std::string_view bytes = weights.at(name).view();
  if (bytes.size() / sizeof(float) != count)
    fail<DamagedFile>("The file is damaged: '", name, "' has ", bytes.size() / sizeof(float),
                      " values instead of ", count);
  return reinterpret_cast<const float*>(bytes.data());
}

}  // namespace

Architecture::Architecture(const Sections& weights)
    : sizes(RecordReader(weights.at("sizes").view()).value<Sizes>()) {
  const auto layer = [&](const std::string& name, size_t inputs, size_t outputs) {
    return Layer{find_tensor(weights, name + ".weight", inputs * outputs),
                 find_tensor(weights, name + ".bias", outputs), inputs, outputs};
  };
  const auto [inputs, width, layers, heads, hidden, outputs] = sizes;
  require(width > 0 && layers > 0 && heads > 0 && hidden > 0 && width % heads == 0,
          "its sizes make no network");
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

}  // namespace pfnrt
