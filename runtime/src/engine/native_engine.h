// The network on our SIMD kernels.
#pragma once

#include <optional>

#include "cpu/attention.h"
#include "engine/engine.h"
#include "engine/packed_network.h"

namespace pfnrt {

// Rows go through the layers in blocks that stay in cache, one block a thread. When a query has too
// few rows for that, all members form one block, which reads each weight once, and the threads
// share each operation instead.
class NativeEngine : public Engine {
 public:
  // `precision` is float32, float16, bfloat16 or int8.
  NativeEngine(std::shared_ptr<const Model> model, std::string_view precision);

  void encode(const float* rows, size_t members, size_t count, const Workers& workers) override;
  void query(const float* rows, size_t count, float* outputs,
             const Workers& workers) const override;

 private:
  // Rows `first` to `first + count` of a batch in which each member has `member_rows`.
  struct Block {
    size_t first, count, member_rows;
  };

  std::byte* cache(size_t member, size_t layer, size_t head) const;
  void attend(size_t layer, Block block, cpu::ConstRows queries, cpu::Rows mixed,
              const Workers& workers) const;
  void run_layer(size_t layer, Block block, cpu::Rows tokens, const Workers& workers) const;
  void query_block(Block block, const float* rows, float* outputs, const Workers& workers) const;

  const std::shared_ptr<const Model> model_;
  const std::shared_ptr<const PackedNetwork> packed_;
  const PackedNetwork& network_;
  const Sizes sizes_;
  size_t members_ = 0;
  std::optional<cpu::Attention> attention_;
  cpu::Buffer<std::byte> context_;  // members × layers × heads caches
};

}  // namespace pfnrt
