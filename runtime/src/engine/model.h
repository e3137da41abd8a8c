// The files of a model folder. A process holds the same files once, however many fits use them.
#pragma once

#include <mutex>

#include "engine/architecture.h"

namespace pfnrt {

class Model {
 public:
  // The graphs are opaque here, and may be empty: only ONNX Runtime reads them.
  static std::shared_ptr<const Model> open(const Bytes& weights, const Bytes& context_graph,
                                           const Bytes& query_graph);
  static std::shared_ptr<const Model> load(const std::filesystem::path& folder);
  static std::shared_ptr<const Model> in_use(uint64_t hash);  // or null

  std::string_view recipe_name() const { return sections.at("recipe").view(); }

  // The weights for one instruction set and precision. `pack` runs unless an engine holds them.
  template <class Pack, class Packed = typename std::invoke_result_t<Pack>::element_type>
  std::shared_ptr<const Packed> packed(const cpu::Target& target, cpu::Format precision,
                                       const Pack& pack) const {
    const std::lock_guard lock(packing_);
    auto& held = packed_[{&target, precision}];
    auto weights = std::static_pointer_cast<const Packed>(held.lock());
    if (!weights) held = weights = pack();
    return weights;
  }

  const uint64_t hash;  // of weights.bin
  const Sections sections;
  const Bytes context_graph, query_graph;
  const std::unique_ptr<const Architecture> architecture;

 private:
  Model(uint64_t weights_hash, const Bytes& weights, const Bytes& context, const Bytes& query);

  mutable std::mutex packing_;
  mutable std::map<std::pair<const cpu::Target*, cpu::Format>, std::weak_ptr<const void>> packed_;
};

// On our SIMD kernels. `precision` is float32, float16, bfloat16 or int8.
std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                      std::string_view precision);

}  // namespace pfnrt
