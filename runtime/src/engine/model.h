// The files of a model folder. A process holds the same files once, however many fits use them.
#pragma once

#include <mutex>

#include "engine/architecture.h"

namespace pfnrt {

class Model {
 public:
  // The graphs are opaque here, and may be empty: only ONNX Runtime reads them. `source` is the
  // file that holds the weights and nothing else, or is empty for those of a fitted file.
  static std::shared_ptr<const Model> open(const Bytes& weights, const Bytes& context_graph,
                                           const Bytes& query_graph,
                                           const std::filesystem::path& source = {});
  static std::shared_ptr<const Model> load(const std::filesystem::path& folder);
  static std::shared_ptr<const Model> in_use(uint64_t hash);  // or null

  std::string_view recipe_name() const { return sections.at("recipe").view(); }

  // The large matrices among `sections` may be read only while the result lives, or once they are
  // kept for good. See IdleMatrices.
  [[nodiscard]] std::shared_ptr<const void> hold_matrices() const {
    return idle_.hold(sections.file().view());
  }
  void keep_matrices() const;

  native::Weights weights_for(const cpu::Target& target, cpu::Format precision) const {
    return {sections, &target, precision, &idle_};
  }

  // The weights for one instruction set and precision. `pack` runs unless an engine holds them.
  template <class Pack, class Packed = typename std::invoke_result_t<Pack>::element_type>
  std::shared_ptr<const Packed> packed(const cpu::Target& target, cpu::Format precision,
                                       const Pack& pack) const {
    const std::lock_guard lock(packing_);
    auto& held = packed_[{&target, precision}];
    auto weights = std::static_pointer_cast<const Packed>(held.lock());
    if (weights) return weights;
    held = weights = pack();
    idle_.discard_unheld();
    return weights;
  }

  const uint64_t hash;  // of weights.bin
  const Sections sections;
  const Bytes context_graph, query_graph;
  const std::unique_ptr<const Architecture> architecture;

 private:
  Model(uint64_t weights_hash, const Bytes& weights, const Bytes& context, const Bytes& query,
        const std::filesystem::path& source);

  bool has_weights(const Bytes& weights) const;

  mutable IdleMatrices idle_;
  mutable std::shared_ptr<const void> kept_;
  mutable std::mutex packing_;
  mutable std::map<std::pair<const cpu::Target*, cpu::Format>, std::weak_ptr<const void>> packed_;
};

// On our SIMD kernels. `precision` is float32, float16, bfloat16 or int8.
std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                      std::string_view precision);

}  // namespace pfnrt
