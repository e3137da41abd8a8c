// Over the rows: each row's vector attends to the training rows'. Its context is their keys and
// values, as members × blocks × heads caches.
#pragma once

#include "engine/column_row/packed.h"

namespace pfnrt::column_row {

class TableStage {
 public:
  TableStage(const PackedNetwork& weights, ContextShape shape);

  size_t context_bytes() const { return cache_offset(shape_.members, 0, 0); }

  // pairs: count × 2 widths, each row's key and then its value.
  void project(size_t block, ConstRows vectors, size_t count, Rows pairs) const;
  // From the pairs of all the member's training rows.
  void store(size_t block, size_t member, ConstRows pairs, std::byte* context,
             const Workers& workers) const;

  // The workers share each operation.
  void run_block(size_t block, Range range, const std::byte* context, Rows vectors,
                 const Workers& workers) const;

 private:
  size_t cache_offset(size_t member, size_t block, size_t head) const {
    return ((member * scales_.size() + block) * heads_ + head) * attention_.cache_bytes();
  }

  const PackedNetwork& weights_;
  const ContextShape shape_;
  const size_t width_, heads_;
  const cpu::Attention attention_;
  std::vector<std::vector<float>> scales_;  // of the queries, by block
};

}  // namespace pfnrt::column_row
