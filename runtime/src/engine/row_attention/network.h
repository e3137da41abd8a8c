// TabPFN's network: one token a row, and post-norm blocks that attend to the training rows.
#pragma once

#include "engine/architecture.h"

namespace pfnrt::native::row_attention {

constexpr std::string_view kName = "row_attention";

struct Sizes {
  size_t inputs, width, layers, heads, hidden, outputs;
};

struct Network : Architecture {
  explicit Network(const Sections& weights);

  std::string_view name() const override { return kName; }
  HeadKind head() const override { return HeadKind::set_by_recipe; }
  size_t inputs(size_t) const override { return sizes.inputs; }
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
};

}  // namespace pfnrt::native::row_attention
