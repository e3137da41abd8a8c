// Over the rows: each row's vector attends to those of its member's training rows. Its context is
// their keys and values, as members × blocks × heads caches.
#pragma once

#include "cpu/attention.h"
#include "engine/blocks/block.h"
#include "engine/engine.h"

namespace pfnrt::native {

class TableStage {
 public:
  struct EncodingMemory {
    cpu::Buffer<float> vectors, pairs;
  };

  TableStage(std::span<const Block> blocks, const cpu::Target& target, cpu::Format precision,
             ContextShape shape);

  size_t context_bytes() const { return cache_offset(shape_.members, 0, 0); }

  // Writes one member's caches. `start(first, count, out)` gives a range of its training rows'
  // vectors, and `in_ranges(block, step)` calls step(first, count) for ranges that cover them.
  void encode(size_t member, std::byte* context, EncodingMemory& memory, const Workers& workers,
              const auto& start, const auto& in_ranges) const {
    const size_t n = shape_.rows;
    const Rows vectors = rows_in(memory.vectors, n, width_);
    const Rows pairs = rows_in(memory.pairs, n, 2 * width_);
    // Nothing reads the training rows after the last block's keys and values.
    for (size_t block = 0; block < blocks_.size(); ++block) {
      in_ranges(block, [&](size_t first, size_t count) {
        const Rows part = vectors.from(first);
        if (block == 0) {
          start(first, count, part);
        } else {
          run_block(block - 1, {member * n + first, count, n}, context, part, Workers::serial());
        }
        blocks_[block].keys_and_values(part, count, pairs.from(first));
      });
      workers.for_each(heads_, [&](size_t head) {
        const size_t channel = head * attention_.head_size();
        attention_.pack(pairs.from(0, channel), pairs.from(0, width_ + channel),
                        context + cache_offset(member, block, head));
      });
    }
  }

  // All blocks, for test rows. The workers share each operation.
  void run(Range range, const std::byte* context, Rows vectors, const Workers& workers) const {
    for (size_t block = 0; block < blocks_.size(); ++block)
      run_block(block, range, context, vectors, workers);
  }

 private:
  size_t cache_offset(size_t member, size_t block, size_t head) const {
    return ((member * blocks_.size() + block) * heads_ + head) * attention_.cache_bytes();
  }
  void attend(size_t block, Range range, const std::byte* context, ConstRows queries, Rows mixed,
              const Workers& workers) const;
  void run_block(size_t block, Range range, const std::byte* context, Rows vectors,
                 const Workers& workers) const;

  const std::span<const Block> blocks_;
  const ContextShape shape_;
  const size_t width_, heads_;
  const cpu::Attention attention_;
  std::vector<std::vector<float>> scales_;  // of the queries, by block, if they are scaled
};

}  // namespace pfnrt::native
