// One head's attention over cached keys and values.
#pragma once

#include "cpu/matrix.h"

namespace pfnrt::cpu {

// The layout of one head's cache: for each tile of keys, Kᵀ and then V, both packed. A query
// streams it once, and holds the scores of one tile at a time.
class Attention {
 public:
  Attention(const Target& target, Format format, size_t keys, size_t head_size);

  size_t head_size() const { return head_size_; }
  size_t cache_bytes() const { return cache_bytes_; }

  void pack(ConstRows keys, ConstRows values, std::byte* cache) const;

  // out = softmax(queries · Kᵀ) · V. The caller has scaled the queries.
  void attend(ConstRows queries, size_t count, const std::byte* cache, Rows out) const;

 private:
  void attend_block(ConstRows queries, size_t count, const std::byte* cache, Rows out) const;

  const Target& target_;
  const MatrixKernels& kernels_;
  size_t keys_, head_size_, cache_bytes_ = 0;
};

}  // namespace pfnrt::cpu
