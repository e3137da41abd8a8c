// TabPFN's network: one token a row, and post-norm blocks that attend to the training rows.
#pragma once

#include "engine/architecture.h"
#include "engine/layers.h"

namespace pfnrt::row_attention {

constexpr std::string_view kName = "row_attention";

struct Sizes {
  size_t inputs, width, layers, heads, hidden, outputs;
};

struct BlockWeights {
  Layer query, key, value, output, norm1, expand, contract, norm2;
};

struct Network : Architecture {
  explicit Network(const Sections& weights);

  std::string_view name() const override { return kName; }
  std::map<std::string, size_t> named_sizes() const override;
  size_t inputs(size_t) const override { return sizes.inputs; }
  size_t outputs() const override { return sizes.outputs; }
  size_t width() const override { return sizes.width; }
  double context_values(ContextShape shape) const override {
    return 2.0 * double(shape.members * shape.rows) * double(sizes.layers * sizes.width);
  }
  double products(ContextShape shape) const override {
    const size_t a_channel = 2 * (sizes.width + sizes.hidden + shape.rows);
    return double(shape.members * sizes.layers * sizes.width) * double(a_channel);
  }
  std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                        cpu::Format precision) const override;

  Sizes sizes;
  Layer embed, head, readout;
  std::vector<BlockWeights> blocks;
};

}  // namespace pfnrt::row_attention
