#include "model.h"

#include "io/records.h"
#include "native/network.h"
#include "recipes/recipe.h"

namespace pfnrt {

Model::Model(Bytes weights, Bytes context, Bytes query)
    : sections(kWeightsFile, std::move(weights)),
      context_graph(std::move(context)),
      query_graph(std::move(query)),
      recipe(find_recipe(sections.at("recipe").view())),
      sizes(RecordReader(sections.at("sizes").view()).value<Sizes>()) {
  const auto [inputs, width, layers, heads, hidden, outputs] = sizes;
  require(width > 0 && layers > 0 && heads > 0 && hidden > 0 && width % heads == 0,
          "its sizes make no network");
  require(inputs == recipe.inputs && outputs == recipe.outputs, "its sizes do not fit its recipe");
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

Layer Model::layer(const std::string& name, size_t inputs, size_t outputs) const {
  const auto tensor = [&](const std::string& section, size_t count) {
    const std::string_view bytes = sections.at(section).view();
    if (bytes.size() / sizeof(float) != count)
      fail<DamagedFile>("The file is damaged: '", section, "' has ", bytes.size() / sizeof(float),
                        " values instead of ", count);
    return reinterpret_cast<const float*>(bytes.data());
  };
  return {tensor(name + ".weight", inputs * outputs), tensor(name + ".bias", outputs), inputs,
          outputs};
}

std::shared_ptr<Model> Model::load(const std::filesystem::path& folder) {
  const auto graph = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_file(folder / name) : Bytes();
  };
  return std::make_shared<Model>(read_file(folder / "weights.bin"), graph("context.onnx"),
                                 graph("query.onnx"));
}

const PackedNetwork& Model::packed(const cpu::Target& target, cpu::Format format) const {
  const std::lock_guard lock(mutex_);
  auto& network = packed_[{&target, format}];
  if (!network) network = std::make_shared<PackedNetwork>(*this, target, format);
  return *network;
}

}  // namespace pfnrt
