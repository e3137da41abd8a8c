// A head for classes: a test row attends to the training rows, and a class's probability is the
// weight of its rows, averaged over the heads. It is small and sensitive, so it stays in float32.
#pragma once

#include "engine/blocks/block.h"

namespace pfnrt::native {

class LabelAttention {
 public:
  // `form` gives the heads, and their joint width.
  LabelAttention(const Weights& head, size_t inputs, const BlockForm& form, size_t classes);

  // A member's cache is each head's packed keys, and then the n labels.
  size_t cache_bytes(size_t n) const;
  const Linear& key() const { return key_; }
  void pack(ConstRows keys, ConstRows labels, size_t n, std::byte* cache) const;

  // `scales` are those of `scaling()` for the n training rows.
  const QueryScaling& scaling() const { return scaling_; }
  void apply(Range range, ConstRows vectors, std::span<const float> scales, size_t n,
             const std::byte* caches, Rows logits) const;

 private:
  const cpu::MatrixKernels& kernels() const { return kernels_for(*target_, cpu::Format::float32); }
  size_t head_bytes(size_t n) const { return kernels().packed_bytes(size_, n); }
  void add_weights(ConstRows queries, size_t count, size_t n, const std::byte* cache,
                   Rows totals) const;

  const cpu::Target* target_;
  size_t heads_, size_, classes_;
  Linear query_, key_;
  QueryScaling scaling_;
};

}  // namespace pfnrt::native
