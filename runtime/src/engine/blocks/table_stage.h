// Over the rows: each row's vector attends to those of its member's training rows. Its context is
// their keys and values, as members × blocks × the heads that test rows read.
#pragma once

#include "cpu/attention.h"
#include "engine/blocks/block.h"
#include "engine/engine.h"

namespace pfnrt::native {

class TableStage {
 public:
  struct EncodingMemory {
    cpu::Buffer<float> vectors, pairs;
    cpu::Buffer<std::byte> all_heads;  // of one block, if the context keeps only the first
    std::vector<Linear> key_values;    // by block, if the blocks have not packed theirs
  };

  TableStage(std::span<const Block> blocks, const cpu::Target& target, cpu::Format precision,
             ContextShape shape);

  size_t context_bytes() const { return cache_offset(shape_.members, 0); }

  // Writes one member's caches. `start(first, count, out)` gives a range of its training rows'
  // vectors, and `in_ranges(block, step)` calls step(first, count) for ranges that cover them.
  // `finish`, if given, takes ranges of the vectors that leave the last block.
  void encode(size_t member, std::byte* context, EncodingMemory& memory, const Workers& workers,
              const auto& start, const auto& in_ranges,
              const std::function<void(size_t, size_t, Rows)>& finish = {}) const {
    const size_t n = shape_.rows;
    const Rows vectors = rows_in(memory.vectors, n, width_);
    const Rows pairs = rows_in(memory.pairs, n, 2 * width_);
    const size_t head_bytes = attention_.cache_bytes();
    std::byte* caches = nullptr;  // of the latest block's heads
    for (size_t block = 0; block < blocks_.size(); ++block) {
      in_ranges(block, [&](size_t first, size_t count) {
        const Rows part = vectors.from(first);
        if (block == 0) {
          start(first, count, part);
        } else {
          run_block(block - 1, {first, count, n}, caches, heads_, part, Workers::serial());
        }
        blocks_[block].keys_and_values(
            part, count, pairs.from(first),
            memory.key_values.empty() ? nullptr : &memory.key_values[block]);
      });
      std::byte* const kept = context + cache_offset(member, block);
      caches = test_heads_ == heads_ ? kept : memory.all_heads.reserve(heads_ * head_bytes);
      workers.for_each(heads_, [&](size_t head) {
        const size_t channel = head * attention_.head_size();
        attention_.pack(pairs.from(0, channel), pairs.from(0, width_ + channel),
                        caches + head * head_bytes);
      });
      if (caches != kept) std::copy_n(caches, head_bytes, kept);
    }
    if (!finish) return;
    in_ranges(blocks_.size(), [&](size_t first, size_t count) {
      const Rows part = vectors.from(first);
      run_block(blocks_.size() - 1, {first, count, n}, caches, heads_, part, Workers::serial());
      finish(first, count, part);
    });
  }

  // All blocks, for test rows. The workers share each operation.
  void run(Range range, const std::byte* context, Rows vectors, const Workers& workers) const {
    for (size_t block = 0; block < blocks_.size(); ++block)
      run_block(block, range, context + cache_offset(0, block), test_heads_, vectors, workers);
  }

 private:
  size_t cache_offset(size_t member, size_t block) const {
    return (member * blocks_.size() + block) * test_heads_ * attention_.cache_bytes();
  }
  // `caches` are the first member's for the block, of `key_heads` heads: all, or one.
  void attend(Range range, const std::byte* caches, size_t key_heads, ConstRows queries, Rows mixed,
              const Workers& workers) const;
  void run_block(size_t block, Range range, const std::byte* caches, size_t key_heads, Rows vectors,
                 const Workers& workers) const;

  const std::span<const Block> blocks_;
  const ContextShape shape_;
  const size_t width_, heads_, test_heads_;
  const cpu::Attention attention_;
  std::vector<std::vector<float>> scales_;  // of the queries, by block, if they are scaled
};

}  // namespace pfnrt::native
