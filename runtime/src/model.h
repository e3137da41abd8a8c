// A network's weights, with the name of the recipe that feeds it.
#pragma once

#include <mutex>

#include "cpu/target.h"
#include "io/sections.h"

namespace pfnrt {

struct Recipe;
class PackedNetwork;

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

class Model {
 public:
  // The graphs are opaque here, and may be empty: only ONNX Runtime reads them.
  Model(Bytes weights, Bytes context, Bytes query);

  static std::shared_ptr<Model> load(const std::filesystem::path& folder);

  // Packed on first use, then shared by every fit.
  const PackedNetwork& packed(const cpu::Target& target, cpu::Format format) const;

  const Sections sections;
  const Bytes context_graph, query_graph;
  const Recipe& recipe;
  Sizes sizes;
  Layer embed, head, readout;
  std::vector<BlockWeights> blocks;

 private:
  Layer layer(const std::string& name, size_t inputs, size_t outputs) const;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<const cpu::Target*, cpu::Format>, std::shared_ptr<PackedNetwork>>
      packed_;
};

}  // namespace pfnrt
